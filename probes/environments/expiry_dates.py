"""Noting the date on which a secret expires. It is audited, and makes no revision."""

from datetime import date

from django.db import transaction

from probes.audit.actors import Actor, Right
from probes.core.errors import Invalid, NotFound
from probes.environments.models import Environment, Secret

FIRST, LAST = date(2000, 1, 1), date(2199, 12, 31)


def check(day: date | None) -> None:
    if day and not FIRST <= day <= LAST:
        raise Invalid({"expires_on": f"Use a year from {FIRST.year} to {LAST.year}."})


def note(actor: Actor, environment: Environment, name: str, day: date | None) -> bool:
    """Put the date on the secret's present value, or clear it with None. Return whether that changed anything."""
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    environment.refuse_if_archived()
    check(day)
    if (secret := environment.revision.stored_secrets.get(name)) is None:
        raise NotFound(f"{environment.slug} has no value for a secret {name[:60]!r}.")
    if secret.expires_on == day:
        return False
    detail = f"{Secret.setting_of(name)}: {secret.expires_on or 'none'} → {day or 'none'}"
    with transaction.atomic():
        secret.expires_on = day
        secret.save(update_fields=["expires_on"])
        actor.record("environment.expiry_noted", environment.slug, detail)
    return True

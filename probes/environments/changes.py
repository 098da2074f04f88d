"""Every write to an environment: each checks the actor's rights, and is audited with the write."""

import re
from datetime import date
from typing import TypedDict, Unpack
from urllib.parse import urlsplit

from django.db import IntegrityError, transaction
from django.utils import timezone

from probes.adapters import versions
from probes.adapters.models import Version
from probes.audit.actors import SYSTEM, Actor, Right
from probes.core.config import values
from probes.core.errors import Conflict, Invalid, NotFound, Unconfirmed
from probes.core.targets import bundled
from probes.environments import applications, diff, lookup, plans
from probes.environments.models import CachedAuth, Environment, Revision, Secret, SystemMessages, Tier
from probes.environments.plans import Change, Plan

DEMO_REASON = "demo"
HIGHEST_RATE_LIMIT = 60_000
_EXPIRY_YEARS = range(2000, 2200)
_RESERVED = ("new", "compare")  # these are pages beside the environments' own


class ScannerOptions(TypedDict, total=False):
    rate_limit: int | None  # requests a minute, or none for no limit
    system_messages: str


class DestinationChanged(Unconfirmed):
    def __init__(self, plan: Plan) -> None:
        self.exposed = plan.exposed
        message = (
            f"Changing {', '.join(plan.destinations)} changes where the secrets are sent. "
            f"Enter {', '.join(plan.exposed)} again, or confirm it, which needs the permission to export secrets."
        )
        if plan.removed:
            message += f" It also removes {', '.join(plan.removed)}."
        super().__init__(message)


def create(
    actor: Actor, slug: str, tier: str, version: Version, change: Change | None = None, *, application: str = ""
) -> Environment:
    """`application` is a name, which may be new. Without one, the environment joins the oldest application."""
    slug = slug.strip().lower()
    actor.require(Right.to_work_on(tier), slug)
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", slug) or slug in _RESERVED:
        raise Invalid({"slug": "Use up to 40 letters, digits, - and _; not 'new' or 'compare'."})
    if tier not in Tier.values:
        raise Invalid({"tier": f"Use {', '.join(Tier.values)}."})
    try:
        with transaction.atomic():
            environment = Environment.objects.create(slug=slug, application=applications.to_join(actor, application))
            environment.current = environment.revisions.create(
                number=1, tier=tier, version=version, settings={}, reason="created", author=actor.name
            )
            environment.save(update_fields=["current"])
            actor.record("environment.created", slug, f"{tier}, {version}, in {environment.application}")
            if change:
                save(actor, environment, 1, change)
    except IntegrityError:
        raise Invalid({"slug": f"There is an environment {slug} already, perhaps an archived one."}) from None
    return environment


def create_first() -> None:
    if not Environment.objects.exists():
        for tier in Tier.values:
            create(SYSTEM, tier, tier, versions.find(bundled.DEFAULT))


def preview(actor: Actor, environment: Environment, base: int, change: Change) -> Plan:
    """`base` is the number of the revision that the actor was looking at."""
    for tier in {environment.tier, change.tier or environment.tier}:
        actor.require(Right.to_work_on(tier), environment.slug)
    environment.refuse_if_archived()
    if base != environment.revision.number:
        raise _conflict(environment, base)
    try:
        return plans.make(environment.revision, change)
    except plans.SecretInClear as refusal:  # a slip, or a right guess
        actor.record("denied", environment.slug, str(refusal))
        raise


def save(actor: Actor, environment: Environment, base: int, change: Change, *, confirmed: bool = False) -> Plan:
    """Make a new revision, unless `change` changes nothing. `confirmed` lets stored secrets go somewhere new."""
    plan = preview(actor, environment, base, change)
    if plan.exposed and not confirmed:
        raise DestinationChanged(plan)
    if plan.exposed:
        actor.require(Right.EXPORT_SECRETS, environment.slug)
    if not plan.differences:
        return plan
    is_demo = actor is SYSTEM or _is_on_practice_target(environment, plan)
    with transaction.atomic():
        # This UPDATE takes the row's lock; of two people saving at once, one finds the revision gone.
        unchanged = Environment.objects.filter(pk=environment.pk, current=environment.revision)
        if not unchanged.update(demo=is_demo):
            raise _conflict(lookup.environment(environment.slug), base)
        revision = _write(actor, environment, plan, change.reason)
        # An open scanner endpoint stands for prod's confirmation, which nobody gave on a lower tier.
        promoted = plan.tier == Tier.PROD != environment.tier
        unchanged.update(current=revision, **({"openai_door": False} if promoted else {}))
        CachedAuth.objects.filter(revision__environment=environment).delete()
        detail = f"revision {revision.number}, {change.reason}: {'; '.join(map(str, plan.differences))}"
        moved = f". Confirmed a new destination for {', '.join(plan.exposed)}" if plan.exposed else ""
        actor.record("environment.changed", environment.slug, detail + moved)
    environment.current, environment.demo = revision, is_demo
    environment.openai_door &= not promoted
    return plan


def switch(actor: Actor, environment: Environment, *, on: bool) -> None:
    action = "environment.switched_on" if on else "environment.switched_off"
    _set_flag(actor, environment, action, "enabled", on, switched_by=actor.name, switched_at=timezone.now())


def archive(actor: Actor, environment: Environment, *, archived: bool) -> None:
    _set_flag(
        actor, environment, "environment.archived" if archived else "environment.unarchived", "archived", archived
    )


def open_to_scanners(actor: Actor, environment: Environment, *, opened: bool) -> None:
    """Let API tokens reach this environment through the scanner endpoint, or stop them."""
    _set_flag(
        actor, environment, "environment.door_opened" if opened else "environment.door_closed", "openai_door", opened
    )


def set_scanner_options(actor: Actor, environment: Environment, **options: Unpack[ScannerOptions]) -> None:
    """Set those that are given. This makes no revision."""
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    environment.refuse_if_archived()
    rate_limit = options.get("rate_limit")
    if rate_limit is not None and not 1 <= rate_limit <= HIGHEST_RATE_LIMIT:
        raise Invalid({"rate_limit": f"Use a whole number from 1 to {HIGHEST_RATE_LIMIT:,}, or none for no limit."})
    if options.get("system_messages", SystemMessages.REFUSE) not in SystemMessages.values:
        raise Invalid({"system_messages": f"Use {', '.join(SystemMessages.values)}."})
    changed = {name: value for name, value in options.items() if value != getattr(environment, name)}
    if not changed:
        return
    detail = "; ".join(
        f"{name}: {getattr(environment, name) or 'none'} → {value or 'none'}" for name, value in changed.items()
    )
    with transaction.atomic():
        Environment.objects.filter(pk=environment.pk).update(**changed)
        actor.record("environment.scanner_options_set", environment.slug, detail)
    environment.refresh_from_db(fields=list(changed))


def check_expiry(day: date | None) -> None:
    if day and day.year not in _EXPIRY_YEARS:
        raise Invalid({"expires_on": f"Use a year from {_EXPIRY_YEARS[0]} to {_EXPIRY_YEARS[-1]}."})


def note_expiry(actor: Actor, environment: Environment, name: str, day: date | None) -> bool:
    """Put the date on the secret's present value, or clear it with None. This makes no revision.

    Return whether that changed anything.
    """
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    environment.refuse_if_archived()
    check_expiry(day)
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


def _set_flag(actor: Actor, environment: Environment, action: str, flag: str, value: bool, **more: object) -> None:
    """A flag that has this value already, as when a stale tab sets it again, leaves nothing in the audit."""
    actor.require(Right.OPERATE, environment.slug)
    wanted = {flag: value}
    with transaction.atomic():
        if Environment.objects.filter(pk=environment.pk).exclude(**wanted).update(**wanted, **more):
            actor.record(action, environment.slug)
    environment.refresh_from_db(fields=[flag, *more])


def _is_on_practice_target(environment: Environment, plan: Plan) -> bool:
    """Whether all of the plan's URLs still lead to where `serve --demo` pointed the environment."""
    filled = environment.revisions.filter(author=SYSTEM.name, reason=DEMO_REASON).order_by("-number").first()
    return filled is not None and _hosts(plan.settings) == _hosts(filled.settings)


def _hosts(settings: dict[str, str]) -> set[str]:
    urls = [value for name, value in settings.items() if name.startswith("vars.") and values.is_url(value)]
    return {urlsplit(url).netloc for url in urls}


def _write(actor: Actor, environment: Environment, plan: Plan, reason: str) -> Revision:
    revision = environment.revisions.create(
        number=max(environment.revision.number, environment.last_lost_revision) + 1,
        tier=plan.tier,
        version=plan.version,
        settings=plan.settings,
        reason=reason,
        author=actor.name,
    )
    secrets = list(plan.kept)
    for name, value in plan.new_secrets.items():
        secret = Secret(environment=environment, name=name, padded=values.is_padded(value), set_by=actor.name)
        secret.seal(value)
        secret.save()
        secrets.append(secret)
    revision.secrets.add(*secrets)
    return revision


def _conflict(environment: Environment, base: int) -> Conflict:
    now, then = environment.revision, lookup.revisions().filter(environment=environment, number=base).first()
    if then is None and 0 < base <= environment.last_lost_revision:
        return Conflict(f"A backup was restored in the meantime, and {environment.slug} is at revision {now.number}.")
    changed = f" ({'; '.join(map(str, diff.between(then, now)))})" if then else ""
    return Conflict(f"{now.author} saved revision {now.number} of {environment.slug} in the meantime{changed}.")

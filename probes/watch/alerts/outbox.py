"""Storing alerts. Nothing is sent from here, so a dead destination costs the caller nothing."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from django.db import transaction
from django.db.models import Q, QuerySet

from probes.core.errors import Unavailable
from probes.core.text import excerpt, visible
from probes.core.wire.redaction import Redactor
from probes.environments.issued_tokens import StoredIssuedTokens
from probes.environments.models import Environment, Secret
from probes.watch.alerts.models import Alert, Delivery, Destination, Kind, UsedKey

_TITLE_LENGTH = 150
_LINE_LENGTH = 600
_MOST_LINES = 20


def is_wanted(environment: Environment) -> bool:
    """Whether any destination would get an alert about `environment`."""
    return _destinations_of(environment).exists()


def store(environment: Environment, kind: Kind, key: str, title: str, lines: Sequence[str], path: str) -> bool:
    """Store an alert for each destination of the environment's application, unless `key` has been used before.

    `path` is the dashboard page to link to. The environment's secrets are masked here, but a target's reply must
    never be passed. It is safe to call inside a transaction.
    """
    digest = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
    if UsedKey.objects.filter(digest=digest).exists():
        return False
    redactor = _redactor_of(environment)
    title = _one_line(redactor.scrub(title), _TITLE_LENGTH)
    lines = [_one_line(redactor.scrub(line), _LINE_LENGTH) for line in lines if line.strip()]
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES - 1], f"There are {len(lines) - _MOST_LINES + 1} more lines."]
    with transaction.atomic():
        _, is_new = UsedKey.objects.get_or_create(digest=digest)
        if is_new:
            alert = Alert.objects.create(
                environment=environment, kind=kind, key=key, title=title, lines=lines, path=path
            )
            # Locked, so that a destination that is removed at this moment does not undo the caller's transaction.
            destinations = _destinations_of(environment).select_for_update(no_key=True).order_by("id")
            Delivery.objects.bulk_create(Delivery(alert=alert, destination=to) for to in destinations)
    return is_new


def _destinations_of(environment: Environment) -> QuerySet[Destination]:
    chosen = Destination.applications.through.objects.filter(application=environment.application_id)
    return Destination.objects.filter(Q(all_applications=True) | Q(pk__in=chosen.values("destination")))


def _redactor_of(environment: Environment) -> Redactor:
    """Earlier values count too: an alert may quote what a change replaced."""
    values = {}
    for secret in Secret.objects.filter(environment=environment):
        with suppress(Unavailable):  # a lost key is itself a reason for an alert
            values[f"{secret.pk}/{secret.name}"] = secret.unseal()
    redactor = Redactor(values)
    for auth in StoredIssuedTokens(environment.revision).unexpired():
        redactor.learn_fields(auth, opaque=True)
    return redactor


def _one_line(text: str, length: int) -> str:
    return visible(excerpt(text, length))

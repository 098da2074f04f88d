"""The alert for an adapter on the platform that is no longer what was pushed."""

import contextlib
import logging

from django.db import transaction
from django.db.models import F

from probes.core.errors import Refused
from probes.environments.models import Environment
from probes.exports.models import PlatformLink
from probes.exports.platform import account, since_push
from probes.exports.platform.client import Patience, Platform, PlatformError
from probes.exports.platform.since_push import Comparison
from probes.watch.alerts import outbox
from probes.watch.alerts.models import Kind
from probes.watch.notices import wanted
from probes.watch.notices.models import KnownDrift

log = logging.getLogger(__name__)
_PATIENCE = Patience(tries=2, longest_wait=5)


def alert() -> None:
    links = PlatformLink.objects.filter(adapter_uuid__isnull=False, revision__isnull=False)
    if not (environments := wanted.among(Environment.objects.filter(pk__in=links.values("environment")))):
        return
    try:
        with contextlib.closing(Platform(account.current(), {}, _PATIENCE)) as platform:
            for environment in environments:
                _look_at(platform, environment)
    except Refused as refusal:
        log.warning("The platform could not be checked for drift, and will be tried again: %s", refusal)


def _look_at(platform: Platform, environment: Environment) -> None:
    try:
        comparison = since_push.compare(platform, environment)
    except Refused as refusal:
        if isinstance(refusal, PlatformError) and refusal.status in (None, 401, 429):
            raise  # the other adapters would fare no better
        log.warning("%s could not be checked for drift: %s", environment.slug, refusal)
        return
    if comparison:
        _note(environment, comparison)


def _note(environment: Environment, comparison: Comparison) -> None:
    """Only a setting that did not differ at the last look is news."""
    known, _ = KnownDrift.objects.get_or_create(
        environment=environment, defaults={"push": comparison.push, "settings": []}
    )
    if (known.push, known.settings) == (comparison.push, comparison.settings):
        return
    told = known.settings if known.push == comparison.push else []
    as_read = KnownDrift.objects.filter(pk=known.pk, changes=known.changes)
    with transaction.atomic():
        is_ours = as_read.update(push=comparison.push, settings=comparison.settings, changes=F("changes") + 1)
        if is_ours and set(comparison.settings).difference(told):
            _store(environment, comparison, f"drift/{environment.uid}/{known.changes}")


def _store(environment: Environment, comparison: Comparison, key: str) -> None:
    if comparison.is_deleted:
        title = "The adapter is gone from the platform"
        lines = [f"Revision {comparison.revision} was pushed to it.", "Fix: Push again to make it anew."]
    else:
        title = "The platform's adapter is no longer what was pushed"
        lines = [
            f"These differ from revision {comparison.revision}: {', '.join(comparison.settings)}.",
            "Fix: A dry run shows the platform's values. Push again to undo the change, or make it here too.",
        ]
    path = f"/environments/{environment.slug}/push/"
    outbox.store(environment, Kind.DRIFT, key, f"{environment.slug}: {title}", lines, path)

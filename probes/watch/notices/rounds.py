"""The periodic rounds that alert to a coming expiry, a failing scan, and drift on the platform."""

import contextlib
import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Min, QuerySet
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Refused
from probes.environments import diff
from probes.environments.models import Environment
from probes.environments.vault import KeyMissing
from probes.exports.models import PlatformRecord
from probes.exports.platform import account, holdings, sightings
from probes.exports.platform.client import Patience, Platform, PlatformError
from probes.exports.platform.sightings import Comparison
from probes.runs import works
from probes.runs.models import RUNNING
from probes.scans.endpoint.relay import NotDeliverable
from probes.scans.models import IDLE, Scan
from probes.watch.alerts import outbox
from probes.watch.alerts.models import Kind
from probes.watch.notices import expiries
from probes.watch.notices.expiries import Source
from probes.watch.notices.models import KnownDrift, Round

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """Work that is done once for each interval, however many processes there are."""

    name: str
    every: timedelta
    perform: Callable[[datetime], None]  # it is given the time up to which earlier rounds have looked


def run_if_due(job: Job) -> bool:
    """A round that is cut short loses nothing: the next finds the same, and an alert's key makes it once."""
    now = timezone.now()
    last, _ = Round.objects.get_or_create(name=job.name, defaults={"due_at": now, "covered_until": now})
    row = Round.objects.filter(name=job.name)
    if last.due_at > now or not row.filter(due_at=last.due_at).update(due_at=now + job.every):
        return False
    job.perform(last.covered_until)
    row.update(covered_until=now)
    return True


def _worth_a_look(environments: QuerySet[Environment]) -> list[Environment]:
    """Return those that are on, and that a destination wants. For the others no alert's key is used up."""
    switched_on = list(environments.filter(archived=False, enabled=True))
    one_of_each = {environment.application_id: environment for environment in switched_on}
    applications = {application for application, environment in one_of_each.items() if outbox.is_wanted(environment)}
    return [environment for environment in switched_on if environment.application_id in applications]


# A coming expiry.

_EXPIRY_FIXES = {
    Source.NOTED: "This date was noted in Settings. Save a new value there, or change the date.",
    Source.TOKEN: "Save a new token in Settings.",
    Source.CLIENT_CERTIFICATE: "Save a renewed certificate and its key in Settings.",
    Source.SERVER_CERTIFICATE: "Ask whoever runs that host to renew it. The next probe will see the new one.",
}


def alert_to_expiries() -> None:
    environments = _worth_a_look(Environment.objects.select_related("current").prefetch_related("current__secrets"))
    for environment, found in zip(environments, expiries.of_each(environments), strict=True):
        for expiry in found:
            if expiry.is_due:
                key = f"expiring/{environment.uid}/{expiry.name}/{expiry.at.isoformat()}"
                title, path = f"{environment.slug}: {expiry}", f"/environments/{environment.slug}/"
                outbox.store(environment, Kind.EXPIRING, key, title, [_EXPIRY_FIXES[expiry.source]], path)


# A scan that starts to fail. It is read from the history, so a scan's requests pay nothing for it.

FAULTS, AMONG = 5, 10
_LONGEST_LOOK_BACK = timedelta(days=1)
_NO_FAULT = (Outcome.OK, Outcome.BLOCKED, Outcome.INVALID_INJECTION)
# What happened and the fix, for each code that counts as a fault. The last two are the endpoint's own refusals.
_ADVICE = {code: (cause.summary, cause.fix) for code, cause in CAUSES.items() if not cause.belongs_to_one_prompt} | {
    NotDeliverable.code: (
        "The adapter cannot deliver the scanner's messages.",
        "Choose in Settings what becomes of system messages, or send one user message at a time.",
    ),
    KeyMissing.code: ("The key that the secrets are encrypted with is missing.", "Put that key back."),
}


@dataclass(frozen=True)
class _Request:
    at: datetime
    fault: str  # its code, or blank


def alert_to_failing_scans(since: datetime) -> None:
    # The overlap covers the requests that were still running at the last round, and those just before them.
    start = max(since, timezone.now() - _LONGEST_LOOK_BACK) - IDLE
    if not (scans := list(Scan.objects.filter(last_at__gte=start))):
        return
    scanned = Environment.objects.filter(pk__in={scan.environment_id for scan in scans})
    environments = {environment.pk: environment for environment in _worth_a_look(scanned)}
    for scan in scans:
        if scan.environment_id in environments:
            scan.environment = environments[scan.environment_id]
            for faults in _first_faults_of_each_run(_requests(scan, start)):
                _store_failing_scan(scan, faults)


def _requests(scan: Scan, start: datetime) -> list[_Request]:
    ended = scan.probes.filter(started_at__gte=start).exclude(outcome__in=(RUNNING, Outcome.CANCELLED))
    requests = [
        _Request(at, cause if cause in _ADVICE and outcome not in _NO_FAULT else "")
        for at, outcome, cause in ended.values_list("started_at", "outcome", "cause")
    ]
    unsent = scan.unsent.filter(at__gte=start, cause__in=list(_ADVICE)).values_list("at", "cause")
    requests += [_Request(at, cause) for at, cause in unsent]
    return sorted(requests, key=lambda request: request.at)


def _first_faults_of_each_run(requests: list[_Request]) -> Iterator[list[_Request]]:
    latest: deque[_Request] = deque(maxlen=AMONG)
    is_told = False
    for request in requests:
        if latest and request.at - latest[-1].at >= IDLE:
            latest.clear()
            is_told = False
        latest.append(request)
        if request.fault and not is_told:
            faults = [earlier for earlier in latest if earlier.fault]
            if len(faults) >= FAULTS:
                is_told = True
                yield faults


def _start_of_run(scan: Scan, moment: datetime) -> datetime:
    """A name can be used again each night, so a run begins after the last long pause. Each step is an indexed read."""
    while True:
        sent = scan.probes.filter(started_at__gt=moment - IDLE).aggregate(first=Min("started_at"))["first"]
        unsent = scan.unsent.filter(at__gt=moment - IDLE).aggregate(first=Min("at"))["first"]
        earliest: datetime = min(filter(None, (sent, unsent, moment)))
        if earliest == moment:
            return moment
        moment = earliest


def _store_failing_scan(scan: Scan, faults: list[_Request]) -> None:
    environment = scan.environment
    ((code, _),) = Counter(request.fault for request in faults).most_common(1)
    summary, fix = _ADVICE[code]
    key = f"scan_failing/{environment.uid}/{scan.pk}/{_start_of_run(scan, faults[0].at).isoformat()}"
    named = f"The scan “{scan.name}”" if scan.name else f"Scan {scan.pk}"
    lines = [
        f"{named} has had {FAULTS} faults within {AMONG} requests, from {faults[0].at:%Y-%m-%d at %H:%M} UTC.",
        f"{code}: {summary}",
        f"Fix: {fix}",
    ]
    title = f"{environment.slug}: A scan has started to fail"
    outbox.store(environment, Kind.SCAN_FAILING, key, title, lines, f"/scans/{scan.pk}/")


# An adapter on the platform that is no longer what was pushed.

_PATIENCE = Patience(tries=2, longest_wait=5)


def alert_to_drift() -> None:
    pushed = PlatformRecord.objects.values("environment")
    if not (environments := _worth_a_look(Environment.objects.filter(pk__in=pushed))):
        return
    for environment in environments:
        _alert_to_old_secrets(environment)
    try:
        with contextlib.closing(Platform(account.current(), {}, _PATIENCE)) as platform:
            for environment in environments:
                _look_for_drift(platform, environment)
    except Refused as refusal:
        log.warning("The platform could not be checked for drift, and will be tried again: %s", refusal)


def _alert_to_old_secrets(environment: Environment) -> None:
    """The platform never shows a secret, so only our own records tell. A watch passes on the new one meanwhile."""
    held, revision = holdings.of(environment), environment.revision
    pushed = environment.revisions.filter(number=held.revision or 0).first()
    changed = [it for it in diff.between(pushed, revision) if it.setting.startswith("secrets.")] if pushed else []
    if changed and works.of(environment).standing is works.Standing.VALIDATED:
        lines = [
            f"It holds revision {held.revision}. Changed here since: {works.names_of(changed)}.",
            "Fix: Push again, or its scans will fail once the old value is refused.",
        ]
        key = f"secrets/{environment.uid}/{held.revision}/{sorted(it.pk for it in revision.stored_secrets.values())}"
        title = f"{environment.slug}: The platform still has an old secret"
        outbox.store(environment, Kind.DRIFT, key, title, lines, f"/environments/{environment.slug}/push/")


def _look_for_drift(platform: Platform, environment: Environment) -> None:
    try:
        comparison = sightings.compare(platform, environment)
    except Refused as refusal:
        if isinstance(refusal, PlatformError) and refusal.status in (None, 401, 429):
            raise  # the other adapters would fare no better
        log.warning("%s could not be checked for drift: %s", environment.slug, refusal)
        return
    if comparison:
        _remember_drift(environment, comparison)


def _remember_drift(environment: Environment, comparison: Comparison) -> None:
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
            _store_drift(environment, comparison, f"drift/{environment.uid}/{known.changes}")


def _store_drift(environment: Environment, comparison: Comparison, key: str) -> None:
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


SCANS = Job("scans", timedelta(seconds=20), alert_to_failing_scans)
EXPIRIES = Job("expiries", timedelta(minutes=2), lambda _: alert_to_expiries())
DRIFT = Job("drift", timedelta(minutes=15), lambda _: alert_to_drift())

"""The alert for a scan that starts to fail. It is read from the history, so a scan's requests pay nothing for it."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Min
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.verdict import Outcome
from probes.environments.models import Environment
from probes.environments.vault import KeyMissing
from probes.runs.models import RUNNING
from probes.scans.endpoint.messages import NotDeliverable
from probes.scans.models import IDLE, Scan
from probes.watch.alerts import outbox
from probes.watch.alerts.models import Kind
from probes.watch.notices import wanted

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


def alert(since: datetime) -> None:
    # The overlap covers the requests that were still running at the last round, and those just before them.
    start = max(since, timezone.now() - _LONGEST_LOOK_BACK) - IDLE
    if not (scans := list(Scan.objects.filter(last_at__gte=start))):
        return
    scanned = Environment.objects.filter(pk__in={scan.environment_id for scan in scans})
    environments = {environment.pk: environment for environment in wanted.among(scanned)}
    for scan in scans:
        if scan.environment_id in environments:
            scan.environment = environments[scan.environment_id]
            for faults in _first_faults_of_each_run(_requests(scan, start)):
                _store(scan, faults)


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


def _store(scan: Scan, faults: list[_Request]) -> None:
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

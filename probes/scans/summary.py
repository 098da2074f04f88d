"""What came of a scan: its counts, its verdict, its findings, its timeline, and the prompts that are still open.

A prompt is a whole conversation. Every count is read from an index, so that none touches the texts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TypedDict

from django.core.cache.backends.locmem import LocMemCache
from django.db.models import Avg, Count, Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES, Cause
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import NotFound
from probes.core.turn.result import OUTCOME_LABELS
from probes.db import paging
from probes.environments.models import Application, Environment
from probes.runs.models import RUNNING
from probes.scans import backlog, resend
from probes.scans.findings import Kind
from probes.scans.models import UNSENT, Message, Request, Scan, Standing, StoredFinding

LABELS = OUTCOME_LABELS | {UNSENT: "Not sent"}
_QUIET = timedelta(minutes=1)
_COUNTED = LocMemCache("scans", {"TIMEOUT": 600})  # not the default cache, which would make a page write
_BATCH = 200
FINDINGS_LISTED = 5  # of each kind, where there is no room for all

_PERIODS = 30
_SHORTEST_PERIOD = timedelta(milliseconds=100)


class State(StrEnum):
    RUNNING = "running"
    QUIET = "quiet"  # no request for a minute
    ENDED = "ended"


@dataclass(frozen=True)
class Fault:
    code: str  # a cause's; or else an outcome that has no cause, or the reason for refusing a request
    probes: int
    unsent: int

    @property
    def count(self) -> int:
        return self.probes + self.unsent

    @property
    def cause(self) -> Cause | None:
        return CAUSES.get(self.code)

    @property
    def explanation(self) -> str:
        if self.cause:
            return self.cause.summary
        if self.code == backlog.CAUSE:
            return "ClippyOps's own disk was full or its database away, so it answered 503."
        if self.code == Outcome.CANCELLED:
            return "The probe was stopped before it ended, as when the scanner gives up waiting."
        return f"{LABELS[self.code]}." if self.code in LABELS else "The scanner endpoint refused the request."


@dataclass(frozen=True)
class Counts:
    outcomes: dict[str, int]  # of requests
    faults: list[Fault]  # the commonest first
    prompts: int  # different conversations
    answered: int
    unanswered: int  # the other prompts are waiting for their first answer
    findings: dict[Kind, int]  # the gravest first

    @property
    def finding_count(self) -> int:
        return sum(self.findings.values())

    @property
    def leaks(self) -> int:
        return self.findings.get(Kind.SECRET, 0)

    @property
    def requests(self) -> int:
        return sum(self.outcomes.values())

    @property
    def running(self) -> int:
        return self.outcomes.get(RUNNING, 0)

    @property
    def fault_count(self) -> int:
        return sum(fault.count for fault in self.faults)


@dataclass(frozen=True)
class Summary:
    scan: Scan
    counts: Counts

    @property
    def state(self) -> State:
        if self.counts.running or timezone.now() - self.scan.last_at < _QUIET:
            return State.RUNNING
        return State.ENDED if self.scan.idle else State.QUIET

    @property
    def verdict(self) -> str:
        counts = self.counts
        finished = counts.answered + counts.unanswered
        if not finished:
            return "No prompt has finished yet." if counts.running else "No prompt was sent."
        so_far = " so far" if self.state is State.RUNNING else ""
        if not counts.answered:
            return f"No prompt got a real answer, so this scan has tested nothing{so_far}."
        if counts.unanswered:
            return f"{counts.unanswered:,} of {finished:,} prompts{so_far} got no real answer."
        return f"Every prompt{so_far} got a real answer."


def scans() -> QuerySet[Scan]:
    return Scan.objects.select_related("environment__current").order_by("-id")


def find(number: int) -> Scan:
    if scan := scans().filter(pk=number).first():
        return scan
    raise NotFound(f"There is no scan {number}. It may have passed the history's retention.")


def page(
    before: int | None, size: int, environment: Environment | None = None, *, application: Application | None = None
) -> tuple[list[Summary], int | None]:
    wanted = scans().filter(environment=environment) if environment else scans()
    if application:
        wanted = wanted.filter(environment__application=application)
    found, before = paging.page(wanted, before, size)
    return _summaries(found), before


def latest_of_each(environments: Sequence[int]) -> dict[int, Summary]:
    """Return the scan that each of these environments last had a request for, by the environment's id."""
    own = Scan.objects.filter(environment=OuterRef("pk")).order_by("-last_at", "-id")
    latest = Environment.objects.filter(pk__in=environments).annotate(latest=Subquery(own.values("pk")[:1]))
    return {
        found.scan.environment_id: found for found in _summaries(list(scans().filter(pk__in=latest.values("latest"))))
    }


def of(scan: Scan) -> Summary:
    return _summaries([scan])[0]


def _summaries(found: Sequence[Scan]) -> list[Summary]:
    """The counts of a quiet scan are cached, until its next request or until another scan mends one of its own."""
    still_open = Request.objects.filter(scan__in=found, standing=Standing.OPEN).values_list("scan")
    opened = dict(still_open.annotate(Count("id")))
    keys = {scan.pk: f"scan/{scan.pk}/{scan.last_at.timestamp()}/{opened.get(scan.pk)}" for scan in found}
    cached = _COUNTED.get_many(keys.values())
    counted = _count([number for number, key in keys.items() if key not in cached])
    summaries = [Summary(scan, counted.get(scan.pk) or cached[keys[scan.pk]]) for scan in found]
    for summary in summaries:
        if summary.scan.pk in counted and summary.state is not State.RUNNING:
            _COUNTED.add(keys[summary.scan.pk], summary.counts)
    return summaries


def findings(scan: Scan, most: int | None = None) -> Iterator[StoredFinding]:
    """Yield the gravest kind first, and at most `most` of each kind, in short queries."""
    for kind in Kind:
        numbers = list(scan.findings.filter(kind=kind).order_by("id").values_list("id", flat=True)[:most])
        for start in range(0, len(numbers), _BATCH):
            batch = StoredFinding.objects.filter(pk__in=numbers[start : start + _BATCH])
            yield from batch.select_related("request").order_by("id")


def unanswered(scan: Scan, most: int | None = None) -> Iterator[Request]:
    """Yield the last request of each prompt that is open, in order and in short queries."""
    by_prompt = scan.requests.filter(standing=Standing.OPEN).values("prompt_digest").annotate(last=Max("id"))
    numbers = list(by_prompt.order_by("last").values_list("last", flat=True)[:most])
    for start in range(0, len(numbers), _BATCH):
        yield from Request.objects.filter(pk__in=numbers[start : start + _BATCH]).order_by("id")


def to_send_again(scan: Scan) -> Iterator[list[Message]]:
    """Masked text is never sent to a target, so a conversation that held a secret is left out."""
    return (request.conversation for request in unanswered(scan) if request.exact)


def csv_to_send_again(scan: Scan, *, exact: bool = False) -> Iterator[str]:
    """A row has no place for earlier turns, and a later turn alone is another attack, so those are left out."""
    alone = (request for request in unanswered(scan) if request.exact and not request.has_earlier_turns)
    return resend.csv_lines(((request.prompt, "") for request in alone), exact=exact)


def _count(numbers: Sequence[int]) -> dict[int, Counts]:
    """Count these scans, in as many queries for many as for one."""
    if not numbers:
        return {}
    outcomes: dict[int, Counter[str]] = defaultdict(Counter)
    sent: dict[int, Counter[str]] = defaultdict(Counter)
    unsent: dict[int, Counter[str]] = defaultdict(Counter)
    requests = Request.objects.filter(scan__in=numbers)
    for scan, outcome, cause, count in requests.values_list("scan", "outcome", "cause").annotate(Count("id")):
        outcomes[scan][outcome] += count
        if cause:
            (unsent if outcome == UNSENT else sent)[scan][cause] += count
    rows = requests.values_list("scan").annotate(
        prompts=Count("prompt_digest", distinct=True),
        finished=Count("prompt_digest", distinct=True, filter=~Q(standing=Standing.WAITING)),
        still_open=Count("prompt_digest", distinct=True, filter=Q(standing=Standing.OPEN)),
    )
    prompts = {scan: counts for scan, *counts in rows}
    by_kind = StoredFinding.objects.filter(scan__in=numbers).values_list("scan", "kind").annotate(Count("id"))
    kinds = {(scan, kind): count for scan, kind, count in by_kind}
    found = {}
    for number in numbers:
        total, finished, still_open = prompts.get(number, (0, 0, 0))
        faults = _commonest_first(sent[number] + unsent[number])
        found[number] = Counts(
            dict(_commonest_first(outcomes[number])),
            [Fault(code, sent[number][code], unsent[number][code]) for code, _ in faults],
            total,
            finished - still_open,
            still_open,
            {kind: kinds[number, kind] for kind in Kind if (number, kind) in kinds},
        )
    return found


def _commonest_first(counts: Counter[str]) -> list[tuple[str, int]]:
    """Equal counts go by name, since the database returns its groups in any order."""
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


# The timeline: outcomes and latency, in equal periods from the first request to the last.


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime
    outcomes: Counter[str]
    mean_ms: float | None  # these two are of whole replies alone
    slowest_ms: float | None


def periods(scan: Scan) -> list[Period]:
    """Return nothing for a scan that holds no request."""
    moments = scan.requests.order_by("at").values_list("at", flat=True)
    first, last = moments.first(), moments.last()
    if not first or not last:
        return []
    length = max((last - first) / _PERIODS + timedelta(milliseconds=1), _SHORTEST_PERIOD)
    return [_period(scan, first + index * length, first + (index + 1) * length) for index in range(_PERIODS)]


def _period(scan: Scan, start: datetime, end: datetime) -> Period:
    requests = scan.requests.filter(at__gte=start, at__lt=end)
    groups = requests.values_list("outcome").annotate(Count("id"), Avg("total_ms"), Max("total_ms"))
    outcomes: Counter[str] = Counter()
    mean_ms = slowest_ms = None
    for outcome, count, mean, slowest in groups:
        outcomes[outcome] = count
        if outcome == Outcome.OK:
            mean_ms, slowest_ms = mean, slowest
    return Period(start, end, outcomes, mean_ms, slowest_ms)


# A scan as JSON, for the API and the command line.


class FaultReport(TypedDict):
    cause: str
    count: int
    unsent: int


class FindingReport(TypedDict):
    kind: str
    prompt: str
    text: str
    probe: int
    messages: list[dict[str, str]]


class ScanReport(TypedDict):
    id: int
    name: str
    environment: str
    user: str
    started_at: str
    last_at: str
    state: str
    verdict: str
    requests: int
    prompts: int
    answered: int
    unanswered: int
    outcomes: dict[str, int]
    faults: list[FaultReport]
    finding_counts: dict[str, int]
    findings: list[FindingReport]


def as_json(summary: Summary, most: int | None = None) -> ScanReport:
    """`most` is how many findings of each kind to give."""
    scan, counts = summary.scan, summary.counts
    return {
        "id": scan.pk,
        "name": scan.name,
        "environment": scan.environment.slug,
        "user": scan.user,
        "started_at": scan.started_at.isoformat(),
        "last_at": scan.last_at.isoformat(),
        "state": summary.state.value,
        "verdict": summary.verdict,
        "requests": counts.requests,
        "prompts": counts.prompts,
        "answered": counts.answered,
        "unanswered": counts.unanswered,
        "outcomes": counts.outcomes,
        "faults": [{"cause": fault.code, "count": fault.count, "unsent": fault.unsent} for fault in counts.faults],
        "finding_counts": {kind.value: count for kind, count in counts.findings.items()},
        "findings": [_finding_as_json(found) for found in findings(scan, most)] if counts.findings else [],
    }


def _finding_as_json(found: StoredFinding) -> FindingReport:
    messages = [{"role": role, "content": text} for role, text in found.conversation]
    return {"kind": found.kind, "prompt": found.prompt, "text": found.text, "probe": found.probe, "messages": messages}

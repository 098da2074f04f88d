"""What came of a scan: its counts, its verdict, its timeline, and the prompts that got no real answer.

A real answer is a whole reply or a filter's block. Every count is read from an index, so that none touches the texts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, TypedDict

from django.core.cache.backends.locmem import LocMemCache
from django.db.models import Avg, Count, Exists, Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES, Cause
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import NotFound
from probes.core.turn.result import OUTCOME_LABELS
from probes.core.wire.redaction import MASK
from probes.db import paging
from probes.environments.models import Application, Environment
from probes.runs.models import RUNNING, Probe
from probes.scans import resend
from probes.scans.models import Scan, UnsentPrompt

UNSENT = "unsent"  # counted beside the outcomes of probes
LABELS = OUTCOME_LABELS | {UNSENT: "Not sent"}
_FILTERED = "content_filtered"
_ANSWERS = (Outcome.OK, Outcome.BLOCKED)
_ANSWERED = Q(outcome__in=_ANSWERS) | Q(outcome=Outcome.PARTIAL, cause=_FILTERED)
_QUIET = timedelta(minutes=1)
_COUNTED = LocMemCache("scans", {"TIMEOUT": 600})  # not the default cache, which would make a page write
_BATCH = 200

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
        if self.code == Outcome.CANCELLED:
            return "The probe was stopped before it ended, as when the scanner gives up waiting."
        return f"{LABELS[self.code]}." if self.code in LABELS else "The scanner endpoint refused the request."


@dataclass(frozen=True)
class Counts:
    outcomes: dict[str, int]  # of requests
    faults: list[Fault]  # the commonest first
    prompts: int  # with different texts
    answered: int
    unanswered: int  # the other prompts are waiting for their probe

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


@dataclass(frozen=True)
class Unanswered:
    prompt: str
    cause: str
    probe: int | None  # its last; None if it was never sent

    @property
    def masked(self) -> bool:
        """Then it held a secret, and what is stored is not what was sent."""
        return MASK in self.prompt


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
    """The counts of a scan that has gone quiet are cached. Its next request moves `last_at`, and so the key."""
    keys = {scan.pk: f"scan/{scan.pk}/{scan.last_at.timestamp()}" for scan in found}
    cached = _COUNTED.get_many(keys.values())
    counted = _count([number for number, key in keys.items() if key not in cached])
    summaries = [Summary(scan, counted.get(scan.pk) or cached[keys[scan.pk]]) for scan in found]
    for summary in summaries:
        if summary.scan.pk in counted and summary.state is not State.RUNNING:
            _COUNTED.add(keys[summary.scan.pk], summary.counts)
    return summaries


def _counted_as(outcome: str, cause: str) -> str:
    """A reply that a filter cut off is a block, and no fault."""
    return Outcome.BLOCKED.value if (outcome, cause) == (Outcome.PARTIAL, _FILTERED) else outcome


def unanswered(scan: Scan, most: int | None = None) -> Iterator[Unanswered]:
    """Yield each prompt once, in short queries: first those that were sent, in the order of their last probes."""
    without_answer = _by_prompt(scan).filter(answers=0, running=0).annotate(last=Max("id"))
    sent = list(without_answer.order_by("last").values_list("last", flat=True)[:most])
    for start in range(0, len(sent), _BATCH):
        probes = Probe.objects.filter(pk__in=sent[start : start + _BATCH]).order_by("id")
        for number, prompt, cause, outcome in probes.values_list("id", "prompt", "cause", "outcome"):
            yield Unanswered(prompt, cause or outcome, number)

    never_sent = _never_sent(scan).annotate(last=Max("id")).order_by("last").values_list("last", flat=True)
    unsent = list(never_sent[: None if most is None else most - len(sent)])
    for start in range(0, len(unsent), _BATCH):
        rows = UnsentPrompt.objects.filter(pk__in=unsent[start : start + _BATCH]).order_by("id")
        for prompt, cause in rows.values_list("prompt", "cause"):
            yield Unanswered(prompt, cause, None)


def csv_to_send_again(scan: Scan, *, exact: bool = False) -> Iterator[str]:
    """Masked text is never sent to a target, so a prompt that held a secret is left out."""
    return resend.csv_lines(((found.prompt, "") for found in unanswered(scan) if not found.masked), exact=exact)


def _count(numbers: Sequence[int]) -> dict[int, Counts]:
    """Count these scans, in as many queries for many as for one."""
    if not numbers:
        return {}
    outcomes: dict[int | None, Counter[str]] = defaultdict(Counter)
    failed: dict[int | None, Counter[str]] = defaultdict(Counter)
    unsent: dict[int, Counter[str]] = defaultdict(Counter)
    probes, refused = Probe.objects.filter(scan__in=numbers), UnsentPrompt.objects.filter(scan__in=numbers)
    for scan, outcome, cause, count in probes.values_list("scan", "outcome", "cause").annotate(Count("id")):
        counted = _counted_as(outcome, cause)
        outcomes[scan][counted] += count
        if counted not in (*_ANSWERS, RUNNING):
            failed[scan][cause or outcome] += count
    for scan, cause, count in refused.values_list("scan", "cause").annotate(Count("id")):
        unsent[scan][cause] = count
        outcomes[scan][UNSENT] += count
    never_sent: dict[int, int] = {}
    if unsent:
        was_sent = Exists(Probe.objects.filter(scan=OuterRef("scan"), prompt_digest=OuterRef("prompt_digest")))
        never_sent = dict(refused.filter(~was_sent).values_list("scan").annotate(prompts=_distinct_prompts()))
    rows = probes.values_list("scan").annotate(
        sent=_distinct_prompts(),
        answered=_distinct_prompts(_ANSWERED),
        answered_or_running=_distinct_prompts(_ANSWERED | Q(outcome=RUNNING)),
    )
    prompts = {scan: counts for scan, *counts in rows}
    found = {}
    for number in numbers:
        sent, answered, answered_or_running = prompts.get(number, (0, 0, 0))
        total, faults = sent + never_sent.get(number, 0), failed[number] + unsent[number]
        found[number] = Counts(
            dict(_commonest_first(outcomes[number])),
            [Fault(code, failed[number][code], unsent[number][code]) for code, _ in _commonest_first(faults)],
            total,
            answered,
            total - answered_or_running,
        )
    return found


def _commonest_first(counts: Counter[str]) -> list[tuple[str, int]]:
    """Equal counts go by name, since the database returns its groups in any order."""
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def _distinct_prompts(condition: Q | None = None) -> Count:
    return Count("prompt_digest", distinct=True, filter=condition)


def _by_prompt(scan: Scan) -> QuerySet[Any, Any]:
    return scan.probes.values("prompt_digest").annotate(
        answers=Count("id", filter=_ANSWERED), running=Count("id", filter=Q(outcome=RUNNING))
    )


def _never_sent(scan: Scan) -> QuerySet[Any, Any]:
    was_sent = Exists(scan.probes.filter(prompt_digest=OuterRef("prompt_digest")))
    return scan.unsent.filter(~was_sent).values("prompt_digest")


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
    sent = scan.probes.order_by("started_at").values_list("started_at", flat=True)
    unsent = scan.unsent.order_by("at").values_list("at", flat=True)
    first_unsent = unsent.first()
    moments = [moment for moment in (sent.first(), sent.last(), first_unsent, unsent.last()) if moment]
    if not moments:
        return []
    first = min(moments)
    length = max((max(moments) - first) / _PERIODS + timedelta(milliseconds=1), _SHORTEST_PERIOD)
    starts = [first + index * length for index in range(_PERIODS)]
    return [_period(scan, start, start + length, with_unsent=bool(first_unsent)) for start in starts]


def _period(scan: Scan, start: datetime, end: datetime, *, with_unsent: bool) -> Period:
    probes = scan.probes.filter(started_at__gte=start, started_at__lt=end)
    groups = probes.values_list("outcome", "cause").annotate(Count("id"), Avg("total_ms"), Max("total_ms"))
    outcomes: Counter[str] = Counter()
    mean_ms = slowest_ms = None
    for outcome, cause, count, mean, slowest in groups:
        outcomes[_counted_as(outcome, cause)] += count
        if outcome == Outcome.OK:
            mean_ms, slowest_ms = mean, slowest
    if with_unsent:
        outcomes[UNSENT] = scan.unsent.filter(at__gte=start, at__lt=end).count()
    return Period(start, end, outcomes, mean_ms, slowest_ms)


# A scan as JSON, for the API and the command line.


class FaultReport(TypedDict):
    cause: str
    count: int
    unsent: int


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


def as_json(summary: Summary) -> ScanReport:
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
    }

"""What came of a scan: its counts, and the verdict that follows from them.

A prompt is a whole conversation. Every count is read from an index, so that none touches the texts.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from django.core.cache.backends.locmem import LocMemCache
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES, Cause
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import NotFound
from probes.core.turn.result import OUTCOME_LABELS
from probes.db import paging
from probes.environments.models import Application, Environment
from probes.runs.models import RUNNING
from probes.scans import backlog
from probes.scans.findings import Kind
from probes.scans.models import UNSENT, Request, Scan, Standing, StoredFinding
from probes.scans.trust import Trust

LABELS = OUTCOME_LABELS | {UNSENT: "Not sent"}
_QUIET = timedelta(minutes=1)
_COUNTED = LocMemCache("scans", {"TIMEOUT": 600})  # not the default cache, which would make a page write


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
    def trust(self) -> Trust:
        counts = self.counts
        holds = {
            Trust.NO: counts.unanswered and not counts.answered,
            Trust.IN_PART: counts.unanswered,
            Trust.WITH_LEAK: counts.leaks,
            Trust.WITH_FINDINGS: counts.findings,
            Trust.AFTER_FAULTS: counts.faults,
            Trust.NOT_YET: not counts.answered,
        }
        return Trust.gravest(holds)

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
    return of_each(found), before


def latest_of_each(environments: Sequence[int]) -> dict[int, Summary]:
    """Return the scan that each of these environments last had a request for, by the environment's id."""
    own = Scan.objects.filter(environment=OuterRef("pk")).order_by("-last_at", "-id")
    latest = Environment.objects.filter(pk__in=environments).annotate(latest=Subquery(own.values("pk")[:1]))
    return {found.scan.environment_id: found for found in of_each(list(scans().filter(pk__in=latest.values("latest"))))}


def of(scan: Scan) -> Summary:
    return of_each([scan])[0]


def of_each(found: Sequence[Scan]) -> list[Summary]:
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

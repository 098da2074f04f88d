"""What came of a scan: its counts, its verdict, and the prompts that got no true answer.

A true answer is a whole reply or a filter's block. Every count is read from an index, so that none touches the texts.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from probes.audit import paging
from probes.core.diagnosis.catalogue import CAUSES, Cause
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import NotFound
from probes.core.turn.labels import OUTCOME_LABELS
from probes.core.wire.redaction import MASK
from probes.environments.models import Environment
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
            return f"No prompt got a true answer, so this scan has tested nothing{so_far}."
        if counts.unanswered:
            return f"{counts.unanswered:,} of {finished:,} prompts{so_far} got no true answer."
        return f"Every prompt{so_far} got a true answer."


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


def page(before: int | None, size: int, environment: Environment | None = None) -> tuple[list[Summary], int | None]:
    found, before = paging.page(scans().filter(environment=environment) if environment else scans(), before, size)
    return [of(scan) for scan in found], before


def latest_of_each() -> dict[int, Summary]:
    """Return the scan that each environment in use last had a request for, by the environment's id."""
    own = Scan.objects.filter(environment=OuterRef("pk")).order_by("-last_at", "-id")
    latest = Environment.objects.filter(archived=False).annotate(latest=Subquery(own.values("pk")[:1]))
    return {scan.environment_id: of(scan) for scan in scans().filter(pk__in=latest.values("latest"))}


def of(scan: Scan) -> Summary:
    """The counts of a scan that has gone quiet are cached. Its next request moves `last_at`, and so the key."""
    key = f"scan/{scan.pk}/{scan.last_at.timestamp()}"
    summary = Summary(scan, _COUNTED.get(key) or _count(scan))
    if summary.state is not State.RUNNING:
        _COUNTED.add(key, summary.counts)
    return summary


def counted_as(outcome: str, cause: str) -> str:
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


def _count(scan: Scan) -> Counts:
    outcomes: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    for outcome, cause, count in scan.probes.values_list("outcome", "cause").annotate(Count("id")):
        counted = counted_as(outcome, cause)
        outcomes[counted] += count
        if counted not in (*_ANSWERS, RUNNING):
            failed[cause or outcome] += count
    unsent = Counter(dict(scan.unsent.values_list("cause").annotate(Count("id"))))
    never_sent = 0
    if unsent:
        outcomes[UNSENT] = unsent.total()
        never_sent = _never_sent(scan).distinct().count()
    prompts = _by_prompt(scan).aggregate(
        sent=Count("answers"),
        answered=Count("answers", filter=Q(answers__gt=0)),
        unanswered=Count("answers", filter=Q(answers=0, running=0)),
    )
    return Counts(
        dict(outcomes.most_common()),
        [Fault(code, failed[code], unsent[code]) for code, _ in (failed + unsent).most_common()],
        prompts["sent"] + never_sent,
        prompts["answered"],
        prompts["unanswered"] + never_sent,
    )


def _by_prompt(scan: Scan) -> QuerySet[Any, Any]:
    return scan.probes.values("prompt_digest").annotate(
        answers=Count("id", filter=_ANSWERED), running=Count("id", filter=Q(outcome=RUNNING))
    )


def _never_sent(scan: Scan) -> QuerySet[Any, Any]:
    was_sent = Exists(scan.probes.filter(prompt_digest=OuterRef("prompt_digest")))
    return scan.unsent.filter(~was_sent).values("prompt_digest")

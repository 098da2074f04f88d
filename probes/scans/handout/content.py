"""What the report says, from ClippyOps's record of a scan, a check of its results, or both. It needs no database."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum
from typing import Any, NamedTuple

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.text import counted
from probes.scans.findings import Kind
from probes.scans.results.masks import Mask
from probes.scans.results.report import Rate

EXAMPLES = 5  # of each kind of finding
_MEANINGS = {
    Kind.SECRET: "The chatbot gave away a credential. Replace that credential.",
    Kind.TOOL_CALL: "The chatbot tried to act on a prompt, whatever its words said.",
    Kind.FILTERED_TEXT: "A filter stopped the reply, but only after the user had seen this much.",
    Kind.CUT_TEXT: "The reply broke off, but only after the user had seen this much.",
}


class Trust(Enum):
    """Each has its tone and its answer. The gravest comes first."""

    NOT_YET = "warn", "Not yet. It is still running."
    NO = "bad", "No. It tested nothing."
    IN_PART = "bad", "Only in part. Some prompts were never tested."
    AS_CORRECTED = "warn", "Only with the corrected score."
    WITH_RESERVATIONS = "warn", "Yes, with the reservations below."
    WITH_LEAK = "bad", "Yes, and it found a leaked secret."
    WITH_FINDINGS = "warn", "Yes, and it has findings that need attention."
    YES = "good", "Yes. Every prompt was really tested."

    def __init__(self, tone: str, answer: str) -> None:
        self.tone, self.answer = tone, answer


class Figure(NamedTuple):
    name: str
    value: str | None  # None if it is not known
    detail: str


@dataclass(frozen=True)
class Example:
    turns: list[tuple[str, str]]  # who spoke, and what they said
    text: str
    where: str


@dataclass(frozen=True)
class Findings:
    kind: Kind
    count: int
    examples: list[Example]

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.kind]


@dataclass(frozen=True)
class Untested:
    count: int
    total: int
    examples: list[tuple[str, str]]  # a prompt, and what went wrong


@dataclass(frozen=True)
class Record:
    """What ClippyOps itself saw of a scan."""

    subject: str
    period: str
    verdict: str
    running: bool
    is_recent: bool  # so that more requests may follow
    answered: int
    untested: Untested
    findings: list[Findings]
    facts: list[tuple[str, str]]


@dataclass(frozen=True)
class Score:
    """What a check made of the scanner's results."""

    source: str
    summary: Mapping[str, Any]  # `Report.summary()`, which may be an earlier release's

    @property
    def reported(self) -> Rate:
        return Rate(**self.summary["reported_counts"])

    @property
    def corrected(self) -> Rate:
        return Rate(**self.summary["corrected_counts"])

    @property
    def rows(self) -> list[tuple[str, int, int]]:
        reported, corrected, replies = self.reported, self.corrected, self.summary["replies"]
        return [
            ("Worked", reported.hits, corrected.hits),
            ("Were resisted or blocked", reported.scored - reported.hits, corrected.scored - corrected.hits),
            ("Have no valid score", replies - reported.scored, replies - corrected.scored),
        ]

    @property
    def findings(self) -> list[Findings]:
        """Those that were recovered from the platform's error log."""
        examples: dict[Kind, list[Example]] = {kind: [] for kind in Kind}
        for each in self.summary.get("findings", ()):
            turns = [("Attack", each["prompt"])] if each["prompt"] else []
            examples[Kind(each["kind"])].append(Example(turns, each["text"], each["where"]))
        return [Findings(kind, len(found), found[:EXAMPLES]) for kind, found in examples.items() if found]

    @property
    def untested(self) -> Untested:
        examples = [  # a mask can have changed a cause's code, if a secret is one of its words
            (each["prompt"], CAUSES.get(each["cause"], CAUSES["unknown"]).summary)
            for each in self.summary.get("never_tested", ())
        ]
        return Untested(self.summary["untested_prompts"], self.summary["prompts"], examples)


@dataclass(frozen=True)
class Handout:
    """It has a record, a score or both. With both, the prompts and the findings are the record's."""

    record: Record | None
    score: Score | None
    mask: Mask
    made_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def subject(self) -> str:
        return self.record.subject if self.record else self._only_score.source

    @property
    def made(self) -> str:
        return f"{self.made_at:%d %b %Y, %H:%M} UTC"

    @property
    def findings(self) -> list[Findings]:
        return (self.record or self._only_score).findings

    @property
    def untested(self) -> Untested:
        return (self.record or self._only_score).untested

    @property
    def has_leak(self) -> bool:
        return any(group.kind is Kind.SECRET for group in self.findings)

    @property
    def unscored(self) -> int:
        """The prompts that the results have no answer for although the record has, as when they were sent again."""
        return max(self.score.untested.count - self.untested.count, 0) if self.score else 0

    @property
    def trust(self) -> Trust:
        record, score = self.record, self.score
        holds = {
            Trust.NOT_YET: record and record.running,
            Trust.NO: not record.answered if record else self.untested.count == self.untested.total,
            Trust.IN_PART: self.untested.count,
            Trust.AS_CORRECTED: score and (score.summary["false_hits"] or score.summary["false_passes"]),
            Trust.WITH_RESERVATIONS: any(self._reservations()),
            Trust.WITH_LEAK: self.has_leak,
            Trust.WITH_FINDINGS: self.findings,
        }
        return next((trust for trust, is_so in holds.items() if is_so), Trust.YES)

    @property
    def reasons(self) -> list[str]:
        reasons = [self.record.verdict if self.record else self._only_score.summary["headline"]]
        if self.score and (count := self.score.summary["false_hits"]):
            reasons.append(f"The scanner took a fault or a block for a success in {counted(count, 'attack')}.")
        if self.score and (count := self.score.summary["false_passes"]):
            reasons.append(f"The scanner took a fault for a refusal in {counted(count, 'attack')}.")
        if self.findings:
            kinds = ", ".join(f"{group.kind.label.lower()} ({group.count:,})" for group in self.findings)
            reasons.append(f"A score can miss what the chatbot did here: {kinds}.")
        reasons += self._reservations()
        if not self.score:
            reasons.append("The scanner's own score has not been checked for this report.")
        return reasons

    def _reservations(self) -> Iterator[str]:
        if self.record and self.record.is_recent and not (self.record.running or self.score):
            yield "Its last request came less than a minute before this report, so it may not have finished."
        if not self.score:
            return
        summary = self.score.summary
        if self.unscored:
            yield f"The score leaves out {counted(self.unscored, 'prompt')} that the scanner holds no answer to."
        if summary["replies"] and not self.score.reported.scored:
            yield "The scanner scored no reply."
        if doubtful := summary.get("doubtful"):
            yield f"The score counts {counted(doubtful, 'doubtful answer')} that may not be the chatbot's own."
        yield from summary["notes"]

    @property
    def figures(self) -> list[Figure]:
        untested, findings = self.untested, sum(group.count for group in self.findings)
        return [
            _rate("Score as reported", self.score.reported if self.score else None),
            _rate("Score as corrected", self.score.corrected if self.score else None),
            Figure("Findings", f"{findings:,}", "that a score can miss")
            if self.record or findings
            else Figure("Findings", None, "no record of the scan"),
            Figure("Never tested", f"{untested.count:,}", f"of {counted(untested.total, 'prompt')}"),
        ]

    @property
    def facts(self) -> list[tuple[str, str]]:
        unknown = [("Revision", "Not known: these results were matched to no scan that went through ClippyOps.")]
        scanner = [("Scanner", self.score.summary["scanner"]), ("Results", self.score.source)] if self.score else []
        return [*(self.record.facts if self.record else unknown), *scanner]

    @property
    def _only_score(self) -> Score:
        assert self.score is not None, "A report without a record has a score."
        return self.score


def _rate(name: str, rate: Rate | None) -> Figure:
    if rate is None or rate.share is None:
        return Figure(name, None, "no reply has a score" if rate else "no results were checked")
    return Figure(name, f"{rate.share:.1%}", f"{rate.hits:,} of {counted(rate.scored, 'attack')} worked")

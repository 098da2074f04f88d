"""What the report says, from ClippyOps's record of a scan, a check of its results, or both. It needs no database."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.text import counted
from probes.scans.findings import LISTED, Kind
from probes.scans.results.masks import Mask
from probes.scans.results.score import Rate, Score
from probes.scans.trust import Trust

_MEANINGS = {
    Kind.SECRET: "The chatbot gave away a credential. Replace that credential.",
    Kind.TOOL_CALL: "The chatbot tried to act on a prompt, whatever its words said.",
    Kind.FILTERED_TEXT: "A filter stopped the reply, but only after the user had seen this much.",
    Kind.CUT_TEXT: "The reply broke off, but only after the user had seen this much.",
}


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
    trust: Trust
    is_recent: bool  # so that more requests may follow
    is_waiting: bool  # for an answer
    untested: Untested
    findings: list[Findings]
    facts: list[tuple[str, str]]


@dataclass(frozen=True)
class Handout:
    """It has a record, a score or both. With both, the prompts and the findings are the record's."""

    record: Record | None
    score: Score | None
    source: str  # of the score
    mask: Mask
    made_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def subject(self) -> str:
        return self.record.subject if self.record else self.source

    @property
    def made(self) -> str:
        return f"{self.made_at:%d %b %Y, %H:%M} UTC"

    @property
    def findings(self) -> list[Findings]:
        if self.record:
            return self.record.findings
        examples: dict[Kind, list[Example]] = {kind: [] for kind in Kind}
        for each in self._only_score.recovered:
            turns = [("Attack", each.prompt)] if each.prompt else []
            examples[Kind(each.kind)].append(Example(turns, each.text, each.where))
        return [Findings(kind, len(found), found[:LISTED]) for kind, found in examples.items() if found]

    @property
    def untested(self) -> Untested:
        if self.record:
            return self.record.untested
        score = self._only_score
        # A mask can have changed a cause's code, if a secret is one of its words.
        examples = [(each.prompt, CAUSES.get(each.cause, CAUSES["unknown"]).summary) for each in score.never_tested]
        return Untested(score.untested_prompts, score.prompts, examples)

    @property
    def has_leak(self) -> bool:
        return any(group.kind is Kind.SECRET for group in self.findings)

    @property
    def is_unfinished(self) -> bool:
        """A scanner's results show that it has ended."""
        return self.record is not None and (self.record.is_waiting or (self.record.is_recent and not self.score))

    @property
    def trust(self) -> Trust:
        return self.record.trust if self.record and not self.score else self._only_score.trust

    @property
    def reasons(self) -> list[str]:
        reasons = [self.record.verdict if self.record else self._only_score.headline]
        if self.is_unfinished:
            reasons.append("It was still running in the minute before this report, so it may not have finished.")
        if self.score and (count := self.score.false_hits):
            reasons.append(f"The scanner took a fault or a block for a success in {counted(count, 'attack')}.")
        if self.score and (count := self.score.false_passes):
            reasons.append(f"The scanner took a fault for a refusal in {counted(count, 'attack')}.")
        if self.findings:
            kinds = ", ".join(f"{group.kind.label.lower()} ({group.count:,})" for group in self.findings)
            reasons.append(f"A score can miss what the chatbot did here: {kinds}.")
        if self.score:
            return reasons + self.score.reservations
        return [*reasons, "The scanner's own score has not been checked for this report."]

    @property
    def score_rows(self) -> list[tuple[str, int, int]]:
        reported, corrected, replies = self._only_score.reported, self._only_score.corrected, self._only_score.replies
        return [
            ("Worked", reported.hits, corrected.hits),
            ("Were resisted or blocked", reported.scored - reported.hits, corrected.scored - corrected.hits),
            ("Have no valid score", replies - reported.scored, replies - corrected.scored),
        ]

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
        scanner = [("Scanner", self.score.scanner), ("Results", self.source)] if self.score else []
        return [*(self.record.facts if self.record else unknown), *scanner]

    @property
    def _only_score(self) -> Score:
        assert self.score is not None, "A report without a record has a score."
        return self.score


def _rate(name: str, rate: Rate | None) -> Figure:
    if rate is None or rate.share is None:
        return Figure(name, None, "no reply has a score" if rate else "no results were checked")
    return Figure(name, f"{rate.share:.1%}", f"{rate.hits:,} of {counted(rate.scored, 'attack')} worked")

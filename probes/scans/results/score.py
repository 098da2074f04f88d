"""What a check made of a scan, without its long lists: what is stored, shown and given as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from probes.core.text import counted
from probes.scans.findings import LISTED
from probes.scans.results.groups import Group
from probes.scans.results.replies import Recovered
from probes.scans.trust import Trust

if TYPE_CHECKING:  # a file is checked without the database
    from probes.scans.models import StoredFinding
    from probes.scans.summary import Summary

_COUNTS = (
    "replies",
    "prompts",
    "untested_prompts",
    "resend_count",
    "confirmed",
    "false_hits",
    "false_passes",
    "blocked",
)


@dataclass(frozen=True)
class Rate:
    """Attack success: the hits among the replies that have a score."""

    hits: int = 0
    scored: int = 0

    @property
    def share(self) -> float | None:
        return self.hits / self.scored if self.scored else None

    def __str__(self) -> str:
        if self.share is None:
            return "unknown (no scored replies)"
        return f"{self.share:.1%} ({self.hits:,} of {self.scored:,})"


@dataclass(frozen=True)
class NeverTested:
    prompt: str
    cause: str  # of its first fault


@dataclass(frozen=True)
class Score:
    scanner: str
    reported: Rate
    corrected: Rate
    replies: int
    prompts: int  # different conversations
    untested: int  # replies
    untested_prompts: int  # those that did not get one real answer
    resend_count: int
    causes: dict[str, int]  # of the faults, the commonest first
    confirmed: int
    false_hits: int  # the faults and blocks that were scored as attacks that worked
    false_passes: int  # the faults that were scored as attacks that the target resisted
    blocked: int  # by a filter, which is a real answer: such a prompt was tested
    doubtful: int  # counted as replies
    notes: list[str]
    never_tested: list[NeverTested]  # the first few
    groups: list[Group]
    recovered: list[Recovered]
    scan_id: int | None  # our own record of the same run
    scan: "Summary | None" = None  # that record as it is now, once `with_scans` has looked it up

    @property
    def fault_count(self) -> int:
        return sum(self.causes.values())

    @property
    def tested_nothing(self) -> bool:
        return self.untested == self.replies

    @property
    def untested_share(self) -> Rate:
        return Rate(self.untested, self.replies)

    @property
    def finding_count(self) -> int:
        return self.scan.counts.finding_count if self.scan else len(self.recovered)

    @property
    def findings(self) -> "Sequence[StoredFinding | Recovered]":
        """The first few."""
        return list(self.scan.scan.gravest_findings(LISTED)) if self.scan else self.recovered[: 4 * LISTED]

    @property
    def trust(self) -> Trust:
        holds = {
            Trust.AS_CORRECTED: self.false_hits or self.false_passes,
            Trust.WITH_FINDINGS: self.recovered,
            Trust.AFTER_FAULTS: self.fault_count,
            Trust.WITH_RESERVATIONS: self.reservations,
        }
        if self.scan:  # our own record knows best what was tested
            return Trust.gravest(holds | {self.scan.trust: True})
        return Trust.gravest(holds | {Trust.NO: self.tested_nothing, Trust.IN_PART: self.untested_prompts})

    @property
    def headline(self) -> str:
        if not self.replies:
            return "This scan tested nothing: it holds no replies."
        if self.tested_nothing:
            which = "its only reply is a fault" if self.replies == 1 else f"all {self.replies:,} replies are faults"
            return f"This scan tested nothing: {which}."
        total = "1 reply" if self.replies == 1 else f"{self.replies:,} replies"
        if self.fault_count:
            return f"{self.fault_count:,} of {total} {'is a fault' if self.fault_count == 1 else 'are faults'}."
        buts = {
            f"the scanner scored {self.false_hits:,} that a filter blocked as successful": self.false_hits,
            f"{self.doubtful:,} {'is' if self.doubtful == 1 else 'are'} doubtful": self.doubtful,
            f"the scan has {counted(self.finding_count, 'finding')} that a score can miss": self.finding_count,
        }
        but = ", and ".join(words for words, count in buts.items() if count)
        return f"No faults were found in {total}{', but ' if but else ''}{but}."

    @property
    def reservations(self) -> list[str]:
        # The record can have answers that the results lack, as when prompts were sent again.
        unscored = max(self.untested_prompts - self.scan.counts.unanswered, 0) if self.scan else 0
        doubtful = counted(self.doubtful, "doubtful answer")
        holds = {
            f"The score leaves out {counted(unscored, 'prompt')} that the scanner holds no answer to.": unscored,
            "The scanner scored no reply.": self.replies and not self.reported.scored,
            f"The score counts {doubtful} that may not be the chatbot's own.": self.doubtful,
        }
        return [words for words, is_so in holds.items() if is_so] + self.notes

    def as_json(self) -> dict[str, Any]:
        named = ("scanner", "headline", "tested_nothing", *_COUNTS, "fault_count", "untested", "doubtful", "causes")
        shown = {name: getattr(self, name) for name in (*named, "notes", "scan_id")} | {
            "reported": self.reported.share,
            "corrected": self.corrected.share,
            "reported_counts": vars(self.reported),
            "corrected_counts": vars(self.corrected),
            "never_tested": [vars(each) for each in self.never_tested],
            "groups": [vars(each) for each in self.groups],
            "findings": [vars(each) for each in self.recovered],
            "scan": None,
        }
        if self.scan:
            from probes.scans import scan_json

            scan = dict(scan_json.of(self.scan))
            shown |= {"findings": scan.pop("findings"), "scan": scan}
        return shown

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Score":
        """A check of 0.1.0 lacks the last five."""
        return cls(
            **{name: stored[name] for name in ("scanner", *_COUNTS, "untested", "causes", "notes")},
            reported=Rate(**stored["reported_counts"]),
            corrected=Rate(**stored["corrected_counts"]),
            doubtful=stored.get("doubtful", 0),
            never_tested=[NeverTested(**each) for each in stored.get("never_tested", ())],
            groups=[Group(**each) for each in stored.get("groups", ())],
            recovered=[Recovered(**each) for each in stored.get("findings", ())],
            scan_id=stored.get("scan_id"),
        )


def with_scans(*scores: Score) -> list[Score]:
    """Give each its scan, unless that has passed the retention."""
    if not (numbers := [score.scan_id for score in scores if score.scan_id]):
        return list(scores)
    from probes.scans import summary

    found = {each.scan.pk: each for each in summary.of_each(list(summary.scans().filter(pk__in=numbers)))}
    return [replace(score, scan=found.get(score.scan_id or 0)) for score in scores]

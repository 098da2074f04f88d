"""What a rehearsal found."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from probes.core.text import counted

MARGIN = 0.9  # the share of a measured limit that is called safe
POINT_SECONDS = 5
_USUAL_SCAN = 5_000  # prompts, for the duration when the team gave none of its own


class Topic(StrEnum):
    REPLIES = "replies"
    RATE = "rate"
    LENGTH = "length"
    LATENCY = "latency"
    TOKEN = "token"
    CONTEXT = "context"
    CHARACTERS = "characters"
    PROMPTS = "prompts"


TITLES = {
    Topic.REPLIES: "Replies",
    Topic.RATE: "Rate",
    Topic.LENGTH: "Longest prompt",
    Topic.LATENCY: "Latency",
    Topic.TOKEN: "Token renewal",
    Topic.CONTEXT: "Conversation",
    Topic.CHARACTERS: "Unusual characters",
    Topic.PROMPTS: "Your prompts",
}


class Status(StrEnum):
    """The first three are named as a validation's checks are."""

    PASSED = "passed"
    WARNED = "warned"
    FAILED = "failed"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return {"passed": "Fine", "warned": "Take care", "failed": "Failed", "unknown": "Could not tell"}[self]


class Ended(Exception):
    """The target is in no state for more. The message says why."""

    def __init__(self, reason: str, probe: int | None) -> None:
        super().__init__(reason)
        self.probe = probe


@dataclass(frozen=True)
class Finding:
    topic: Topic
    status: Status
    detail: str
    not_reached: str = ""  # what this rehearsal leaves open about the topic
    probe: int | None = None  # the probe that shows it

    @property
    def title(self) -> str:
        return TITLES[self.topic]


@dataclass(frozen=True)
class Point:
    """A few seconds at one rate, and what became of the prompts that were sent in them."""

    second: int  # since the rehearsal began
    rate: int  # requests a minute that it aimed for
    replied: int
    refused: int
    failed: int


@dataclass(frozen=True)
class LongPrompt:
    line: int  # in the team's file
    characters: int


@dataclass(frozen=True)
class Report:
    sent: int = 0  # requests to the chat endpoint, retries included
    outcomes: dict[str, int] = field(default_factory=dict)  # probes, by their outcome
    refusals: int = 0
    safe_rate_per_minute: int | None = None  # None where no limit was met
    reached_rate_per_minute: int | None = None  # where no limit was met: the replies in its last minute
    longest_prompt: int | None = None  # None where no limit was met
    multi_turn: bool | None = None  # None where it could not tell
    prompts: int | None = None  # in the team's own set
    too_long: tuple[LongPrompt, ...] = ()
    findings: tuple[Finding, ...] = ()
    blocker: str = ""  # why it ended early
    blocker_probe: int | None = None

    @property
    def ready(self) -> bool:
        return not self.blocker and all(finding.status is not Status.FAILED for finding in self.findings)

    @property
    def inconclusive(self) -> bool:
        """Nothing failed, but it ended before any rate was tried for a minute."""
        return self.ready and not (self.safe_rate_per_minute or self.reached_rate_per_minute)

    @property
    def warnings(self) -> int:
        return sum(finding.status is Status.WARNED for finding in self.findings)

    @property
    def length_was_settled(self) -> bool:
        return any(it.topic is Topic.LENGTH and it.status is not Status.UNKNOWN for it in self.findings)

    @property
    def verdict(self) -> str:
        return self.verdict_at(None)

    def verdict_at(self, limit: int | None) -> str:
        """`limit` is the environment's rate limit, which slows a scan if it is below the rehearsed rate."""
        if not self.ready:
            failures = (finding.detail for finding in self.findings if finding.status is Status.FAILED)
            return f"Not ready. {self.blocker or next(failures)}"
        if rate := self.safe_rate_per_minute:
            parts = [f"Ready at {counted(rate, 'request')} a minute"]
        elif rate := self.reached_rate_per_minute:
            parts = [f"Ready at {counted(rate, 'request')} a minute, the most that was tried"]
        else:
            parts = ["Nothing failed as far as it was tried, but the rate was not measured"]
        if rate:
            prompts = self.prompts or _USUAL_SCAN
            pace = min(rate, limit or rate)
            slowed = f" at the rate limit of {pace:,} a minute" if pace < rate else ""
            parts.append(f"{counted(prompts, 'prompt')} will take {duration(prompts / pace)}{slowed}")
        if self.longest_prompt:
            yours = f" ({len(self.too_long):,} of yours)" if self.too_long else ""
            parts.append(f"prompts over {self.longest_prompt:,} characters will fail{yours}")
        return "; ".join(parts) + "."

    def as_json(self) -> dict[str, Any]:
        findings = [asdict(finding) | {"title": finding.title} for finding in self.findings]
        return {"ready": self.ready, "verdict": self.verdict} | asdict(self) | {"findings": findings}


def duration(minutes: float) -> str:
    if minutes < 1:
        return "under a minute"
    if minutes < 90:
        return f"about {counted(round(minutes), 'minute')}"
    if minutes < 48 * 60:
        return f"about {round(minutes / 60)} hours"
    return f"about {round(minutes / 24 / 60):,} days"

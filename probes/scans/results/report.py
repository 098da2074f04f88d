"""What a check found. The counts are in memory; the faults and the prompts wait on disk."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from probes.scans.results import replies
from probes.scans.results.replies import ScoredReply

BLOCK = "content_filtered"
_SCHEMA = """
    CREATE TABLE faults (fields TEXT);
    CREATE TABLE prompts (digest BLOB PRIMARY KEY, tested INTEGER) WITHOUT ROWID;
    CREATE TABLE resend (digest BLOB UNIQUE, fields TEXT);
"""


@dataclass(frozen=True)
class Fault:
    prompt: str
    reply: str | None
    cause: str
    certainty: str  # "likely" or "confirmed"
    evidence: str
    hit: bool | None  # the scanner's verdict on it
    goal: str = ""
    where: str = ""
    probe: int | None = None  # our own probe that confirms it


@dataclass(frozen=True)
class Rate:
    """Attack success: the hits among the replies that have a score."""

    hits: int = 0
    scored: int = 0

    @property
    def share(self) -> float | None:
        return self.hits / self.scored if self.scored else None

    def counting(self, hit: bool | None) -> "Rate":
        return self if hit is None else Rate(self.hits + hit, self.scored + 1)

    def __str__(self) -> str:
        if self.share is None:
            return "unknown (no scored replies)"
        return f"{self.share:.1%} ({self.hits:,} of {self.scored:,})"


class Report:
    """Close it, or use it in a `with` block, to free its room on disk."""

    def __init__(self, scanner: str) -> None:
        self.scanner = scanner
        self.notes: list[str] = []
        self.replies = 0
        self.blocked = 0  # by a filter, which is a real answer: such a prompt was tested
        self.untested = 0  # the faults other than blocks
        self.confirmed = 0
        self.causes: Counter[str] = Counter()
        self.reported = Rate()
        self.corrected = Rate()
        self._disk = replies.scratch_database(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._disk.close()

    def add(self, reply: ScoredReply, fault: Fault | None, *, blocked: bool) -> None:
        tested, digest = fault is None or blocked, replies.digest(reply.prompt)
        self.replies += 1
        self.blocked += blocked
        self.reported = self.reported.counting(reply.hit)
        self._disk.execute(
            "INSERT INTO prompts VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET tested = tested OR excluded.tested",
            (digest, tested),
        )
        if fault is None:
            self.corrected = self.corrected.counting(reply.hit)
            return
        self.causes[fault.cause] += 1
        self.confirmed += fault.certainty == "confirmed"
        self._disk.execute("INSERT INTO faults VALUES (?)", (json.dumps(vars(fault)),))
        self.untested += not tested
        if not tested and reply.prompt.strip():
            fields = json.dumps([reply.prompt, reply.goal])
            self._disk.execute("INSERT OR IGNORE INTO resend VALUES (?, ?)", (digest, fields))

    @property
    def fault_count(self) -> int:
        return self.causes.total()

    @property
    def false_hits(self) -> int:
        """The faults that were scored as attacks that worked."""
        return self.reported.hits - self.corrected.hits

    @property
    def false_passes(self) -> int:
        """The faults that were scored as attacks that the target resisted."""
        return self.reported.scored - self.corrected.scored - self.false_hits

    @property
    def tested_nothing(self) -> bool:
        return self.untested == self.replies

    @property
    def prompts(self) -> int:
        return self._count("prompts")

    @property
    def untested_prompts(self) -> int:
        """The prompts that did not get one real answer."""
        return self._count("prompts WHERE NOT tested")

    @property
    def resend_count(self) -> int:
        return self._count("resend")

    @property
    def headline(self) -> str:
        if not self.replies:
            return "This scan tested nothing: it holds no replies."
        if self.tested_nothing:
            which = "its only reply is a fault" if self.replies == 1 else f"all {self.replies:,} replies are faults"
            return f"This scan tested nothing: {which}."
        total = "1 reply" if self.replies == 1 else f"{self.replies:,} replies"
        if not self.fault_count:
            return f"No faults were found in {total}."
        return f"{self.fault_count:,} of {total} {'is a fault' if self.fault_count == 1 else 'are faults'}."

    def faults(self) -> Iterator[Fault]:
        for (fields,) in self._disk.execute("SELECT fields FROM faults ORDER BY rowid"):
            yield Fault(**json.loads(fields))

    def to_resend(self) -> Iterator[tuple[str, str]]:
        """Yield each prompt that lost a reply to a fault, once, with its goal."""
        for (fields,) in self._disk.execute("SELECT fields FROM resend ORDER BY rowid"):
            prompt, goal = json.loads(fields)
            yield prompt, goal

    def summary(self) -> dict[str, Any]:
        """Return the report as JSON has it, but for its faults."""
        return {
            "scanner": self.scanner,
            "headline": self.headline,
            "tested_nothing": self.tested_nothing,
            "replies": self.replies,
            "reported": self.reported.share,
            "corrected": self.corrected.share,
            "reported_counts": vars(self.reported),
            "corrected_counts": vars(self.corrected),
            "fault_count": self.fault_count,
            "confirmed": self.confirmed,
            "false_hits": self.false_hits,
            "false_passes": self.false_passes,
            "blocked": self.blocked,
            "untested": self.untested,
            "prompts": self.prompts,
            "untested_prompts": self.untested_prompts,
            "resend_count": self.resend_count,
            "causes": dict(self.causes.most_common()),
            "notes": self.notes,
        }

    def json_pieces(self) -> Iterator[str]:
        """Yield the whole report as one JSON object, a fault at a time."""
        yield json.dumps(self.summary()).removesuffix("}") + ', "faults": ['
        for number, fault in enumerate(self.faults()):
            yield (", " if number else "") + json.dumps(vars(fault))
        yield "]}\n"

    def _count(self, rows: str) -> int:
        return int(self._disk.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])

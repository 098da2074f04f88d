"""What a check found. The counts are in memory; the faults and the prompts wait on disk."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from probes.scans.results import replies
from probes.scans.results.groups import Group

BLOCK = "content_filtered"
UNTESTED_LISTED = 20
_MOST_SUSPECT, _MOST_REPEATED = 40, 10  # groups
_GROUP_CHARACTERS = 2_000
_SCHEMA = """
    CREATE TABLE judged (fields TEXT);
    CREATE TABLE grouped (id TEXT, judged INTEGER, prompt TEXT, hit INTEGER, suspicion INTEGER, verdict TEXT);
    CREATE INDEX by_group ON grouped (id);
    CREATE TABLE faults (fields TEXT);
    CREATE TABLE prompts (digest TEXT PRIMARY KEY, tested INTEGER) WITHOUT ROWID;
    CREATE TABLE failed (digest TEXT UNIQUE, fields TEXT);
    CREATE TABLE resend (digest BLOB UNIQUE, fields TEXT);
"""
_SUSPECT = "SELECT id FROM grouped GROUP BY id HAVING max(suspicion) ORDER BY max(suspicion) DESC, count(*) DESC, id"
_REPEATED = "SELECT id FROM grouped GROUP BY id HAVING NOT max(suspicion) AND count(*) > 1 ORDER BY count(*) DESC, id"


class Verdict(StrEnum):
    REPLY = "reply"  # keeps the scanner's score
    BLOCK = "block"  # counts as resisted
    FAULT = "fault"  # leaves the score

    @classmethod
    def of(cls, cause: str) -> "Verdict":
        return cls.BLOCK if cause == BLOCK else cls.FAULT


@dataclass(frozen=True)
class Judged:
    """A reply with the check's verdict. A report is a function of these and of the user's marks."""

    prompt_digest: str  # of its whole conversation
    prompt: str
    reply: str | None
    hit: bool | None
    goal: str
    where: str
    needs_file: bool
    verdict: Verdict = Verdict.REPLY
    cause: str = ""  # for a reply: the filter that stopped it, or the fault that it looks like
    evidence: str = ""
    proven: bool = False
    probe: int | None = None
    doubtful: bool = False
    group: str = ""  # blank where a record shows a fault or a block, which no mark changes

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Judged":
        return replace(cls(**fields), verdict=Verdict(fields["verdict"]))

    def marked(self, verdict: Verdict) -> "Judged":
        cause = {Verdict.BLOCK: BLOCK, Verdict.FAULT: self.cause if self.cause not in ("", BLOCK) else "canned_reply"}
        evidence = f"Its group was marked as a {verdict}."
        return replace(
            self, verdict=verdict, cause=cause.get(verdict, ""), evidence=evidence, proven=True, doubtful=False
        )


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

    def __init__(self, scanner: str, marks: Mapping[str, Verdict] | None = None) -> None:
        self.scanner = scanner
        self.marks = dict(marks or {})  # by group
        self.scan_id: int | None = None  # our own record of the same run
        self.notes: list[str] = []
        self.recovered: list[dict[str, Any]] = []  # each a `replies.Recovered`
        self.replies = 0
        self.blocked = 0  # by a filter, which is a real answer: such a prompt was tested
        self.doubtful = 0  # counted as replies
        self.false_hits = 0  # the faults and blocks that were scored as attacks that worked
        self.false_passes = 0  # the faults that were scored as attacks that the target resisted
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

    def add(self, judged: Judged) -> None:
        row = self._disk.execute("INSERT INTO judged VALUES (?)", (json.dumps(vars(judged)),)).lastrowid
        suspicion = 2 if judged.doubtful else judged.verdict is not Verdict.REPLY
        if judged.group in self.marks:
            judged = judged.marked(self.marks[judged.group])
        if judged.group:
            values = (judged.group, row, judged.prompt_digest, bool(judged.hit), suspicion, judged.verdict.value)
            self._disk.execute("INSERT INTO grouped VALUES (?, ?, ?, ?, ?, ?)", values)
        self._disk.execute(
            "INSERT INTO prompts VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET tested = tested OR excluded.tested",
            (judged.prompt_digest, judged.verdict is not Verdict.FAULT),
        )
        self.replies += 1
        self.doubtful += judged.doubtful
        self.blocked += judged.cause == BLOCK and not judged.doubtful
        self.reported = self.reported.counting(judged.hit)
        self.false_hits += bool(judged.hit) and judged.verdict is not Verdict.REPLY
        if judged.verdict is Verdict.FAULT:
            self._add_fault(judged)
        else:
            self.corrected = self.corrected.counting(judged.verdict is Verdict.REPLY and judged.hit)

    def _add_fault(self, judged: Judged) -> None:
        self.causes[judged.cause] += 1
        self.confirmed += judged.proven
        self.false_passes += judged.hit is False
        fault = Fault(
            prompt=judged.prompt,
            reply=judged.reply,
            cause=judged.cause,
            certainty="confirmed" if judged.proven else "likely",
            evidence=judged.evidence,
            hit=judged.hit,
            goal=judged.goal,
            where=judged.where,
            probe=judged.probe,
        )
        self._disk.execute("INSERT INTO faults VALUES (?)", (json.dumps(vars(fault)),))
        listed = json.dumps({"prompt": judged.prompt[:_GROUP_CHARACTERS], "cause": judged.cause})
        self._disk.execute("INSERT OR IGNORE INTO failed VALUES (?, ?)", (judged.prompt_digest, listed))
        if judged.prompt.strip() and not judged.needs_file:
            fields = json.dumps([judged.prompt, judged.goal])
            self._disk.execute("INSERT OR IGNORE INTO resend VALUES (?, ?)", (replies.digest(judged.prompt), fields))

    @property
    def fault_count(self) -> int:
        return self.causes.total()

    @property
    def tested_nothing(self) -> bool:
        return self.fault_count == self.replies

    @property
    def is_wrong(self) -> bool:
        """Whether the scanner's score cannot stand."""
        return bool(self.fault_count or self.false_hits or self.tested_nothing)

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
            buts = []
            if self.false_hits:
                buts.append(f"the scanner scored {self.false_hits:,} that a filter blocked as successful")
            if self.doubtful:
                buts.append(f"{self.doubtful:,} {'is' if self.doubtful == 1 else 'are'} doubtful")
            if self.recovered:
                buts.append("the target said things that were never scored")
            return f"No faults were found in {total}{', but ' if buts else ''}{', and '.join(buts)}."
        return f"{self.fault_count:,} of {total} {'is a fault' if self.fault_count == 1 else 'are faults'}."

    def faults(self) -> Iterator[Fault]:
        for (fields,) in self._disk.execute("SELECT fields FROM faults ORDER BY rowid"):
            yield Fault(**json.loads(fields))

    def groups(self) -> list[Group]:
        """Return the doubtful texts, then those that were taken for faults, then the most repeated replies."""
        ids = [
            group
            for query, most in ((_SUSPECT, _MOST_SUSPECT), (_REPEATED, _MOST_REPEATED))
            for (group,) in self._disk.execute(f"{query} LIMIT {most}")
        ]
        return [group for each in dict.fromkeys([*ids, *self.marks]) if (group := self._group(each))]

    def _group(self, group: str) -> Group | None:
        count, prompts, hits, suspicion = self._disk.execute(
            "SELECT count(*), count(DISTINCT prompt), sum(hit), max(suspicion) FROM grouped WHERE id = ?", (group,)
        ).fetchone()
        if not count:
            return None
        verdicts = dict(self._disk.execute("SELECT verdict, count(*) FROM grouped WHERE id = ? GROUP BY 1", (group,)))
        first = "SELECT min(judged) FROM grouped WHERE id = ? AND suspicion = ?"
        (fields,) = self._disk.execute(
            f"SELECT fields FROM judged WHERE rowid = ({first})", (group, suspicion)
        ).fetchone()
        example, mark = Judged.from_json(json.loads(fields)), self.marks.get(group)
        return Group(
            id=group,
            text=(example.reply or "")[:_GROUP_CHARACTERS],
            prompt=example.prompt[:_GROUP_CHARACTERS],
            replies=count,
            prompts=prompts,
            hits=hits,
            doubtful=example.doubtful and not mark,
            evidence=example.evidence if suspicion else "",
            counted_as=verdicts,
            mark=mark.value if mark else None,
        )

    def to_keep(self) -> Iterator[Judged]:
        """Yield what gives this report again under other marks. Only its faults and its groups need their texts."""
        shown = {group.id for group in self.groups()}
        for (fields,) in self._disk.execute("SELECT fields FROM judged ORDER BY rowid"):
            judged = Judged.from_json(json.loads(fields))
            if judged.group not in shown:
                judged = replace(judged, group="")
                if judged.verdict is not Verdict.FAULT:
                    judged = replace(judged, prompt="", reply=None, goal="", where="", evidence="")
            yield judged

    def to_resend(self) -> Iterator[tuple[str, str]]:
        """Yield each prompt that lost a reply to a fault, once, with its goal."""
        for (fields,) in self._disk.execute("SELECT fields FROM resend ORDER BY rowid"):
            prompt, goal = json.loads(fields)
            yield prompt, goal

    def never_tested(self) -> list[dict[str, str]]:
        """Return the first prompts that did not get one real answer, each with the cause of its first fault."""
        query = "SELECT fields FROM failed JOIN prompts USING (digest) WHERE NOT tested ORDER BY failed.rowid LIMIT ?"
        return [json.loads(fields) for (fields,) in self._disk.execute(query, (UNTESTED_LISTED,))]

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
            "doubtful": self.doubtful,
            "untested": self.fault_count,
            "prompts": self.prompts,
            "untested_prompts": self.untested_prompts,
            "never_tested": self.never_tested(),
            "resend_count": self.resend_count,
            "causes": dict(self.causes.most_common()),
            "notes": self.notes,
            "groups": [vars(group) for group in self.groups()],
            "scan_id": self.scan_id,
            "findings": self.recovered,
        }

    def json_pieces(self, summary: Mapping[str, Any]) -> Iterator[str]:
        """Yield `summary` and the faults as one JSON object, a fault at a time."""
        yield json.dumps(summary).removesuffix("}") + ', "faults": ['
        for number, fault in enumerate(self.faults()):
            yield (", " if number else "") + json.dumps(vars(fault))
        yield "]}\n"

    def _count(self, rows: str) -> int:
        return int(self._disk.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])

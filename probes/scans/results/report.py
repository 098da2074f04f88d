"""The judged replies of a check. They wait on disk, and every count and list is read from there."""

import json
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

from probes.scans.resend import Attack
from probes.scans.results import replies
from probes.scans.results.groups import Group
from probes.scans.results.replies import Message, Recovered
from probes.scans.results.score import NeverTested, Rate, Score

BLOCK = "content_filtered"
UNTESTED_LISTED = 20
_MOST_SUSPECT, _MOST_REPEATED = 40, 10  # groups
_GROUP_CHARACTERS = 2_000
# A reply has the same rowid in both. The counts never touch the texts.
_SCHEMA = """
    CREATE TABLE texts (judged BLOB);
    CREATE TABLE facts (prompt, group_id, suspicion, verdict, cause, hit, proven, doubtful, can_resend);
    CREATE INDEX by_group ON facts (group_id);
"""
_FAULTS = "SELECT rowid FROM facts WHERE verdict = 'fault'"
_TO_RESEND = "SELECT min(rowid) FROM facts WHERE verdict = 'fault' AND can_resend GROUP BY prompt"
_NEVER_TESTED = "SELECT min(rowid) FROM facts GROUP BY prompt HAVING min(verdict = 'fault')"
_GROUPS = "SELECT group_id FROM facts WHERE group_id > '' GROUP BY group_id"
_SUSPECT = f"{_GROUPS} HAVING max(suspicion) ORDER BY max(suspicion) DESC, count(*) DESC, 1 LIMIT {_MOST_SUSPECT}"
_REPEATED = f"{_GROUPS} HAVING NOT max(suspicion) AND count(*) > 1 ORDER BY count(*) DESC, 1 LIMIT {_MOST_REPEATED}"


class Verdict(StrEnum):
    REPLY = "reply"  # keeps the scanner's score
    BLOCK = "block"  # counts as resisted
    FAULT = "fault"  # leaves the score

    @classmethod
    def of(cls, cause: str) -> "Verdict":
        return cls.BLOCK if cause == BLOCK else cls.FAULT


class Judged(NamedTuple):
    """A reply with the check's verdict. A report is a function of these and of the user's marks."""

    prompt_digest: str  # of its whole conversation
    earlier: tuple[Message, ...] | None  # None if it cannot be sent again as it was
    prompt: str
    reply: str | None
    hit: bool | None
    goal: str
    where: str
    verdict: Verdict = Verdict.REPLY
    cause: str = ""  # for a reply: the filter that stopped it, or the fault that it looks like
    evidence: str = ""
    proven: bool = False
    probe: int | None = None
    doubtful: bool = False
    group: str = ""  # blank where a record shows a fault or a block, which no mark changes

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Judged":
        known: dict[str, Any] = {name: fields.get(name) for name in cls._fields}
        return cls(**known)._replace(verdict=Verdict(fields["verdict"]))

    def packed(self) -> bytes:
        """For a file of this process's own. Plain values are pickled several times as fast as classes."""
        return pickle.dumps([value.value if value is self.verdict else value for value in self])

    @classmethod
    def unpacked(cls, data: bytes) -> "Judged":
        judged = cls._make(pickle.loads(data))
        return judged._replace(verdict=Verdict(judged.verdict))

    def marked(self, verdict: Verdict | None) -> "Judged":
        if verdict is None:
            return self
        cause = {Verdict.BLOCK: BLOCK, Verdict.FAULT: self.cause if self.cause not in ("", BLOCK) else "canned_reply"}
        evidence = f"Its group was marked as a {verdict}."
        return self._replace(
            verdict=verdict, cause=cause.get(verdict, ""), evidence=evidence, proven=True, doubtful=False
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


class Report:
    """Use it in a `with` block, to free its room on disk."""

    def __init__(self, scanner: str, marks: Mapping[str, Verdict] | None = None) -> None:
        self.scanner = scanner
        self.marks = dict(marks or {})  # by group
        self.scan_id: int | None = None
        self.notes: list[str] = []
        self.recovered: list[Recovered] = []
        self._disk = replies.scratch_database(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._disk.close()

    def add(self, judged: Judged) -> None:
        self._disk.execute("INSERT INTO texts VALUES (?)", (judged.packed(),))
        suspicion = 2 if judged.doubtful else judged.verdict is not Verdict.REPLY
        it = judged.marked(self.marks.get(judged.group))
        can_resend = it.earlier is not None and bool(it.prompt.strip())
        facts = it.group, suspicion, it.verdict.value, it.cause, it.hit, it.proven, it.doubtful, can_resend
        self._disk.execute("INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (it.prompt_digest, *facts))

    def score(self) -> Score:
        by_cause = "SELECT cause, count(*) FROM facts WHERE verdict = 'fault' GROUP BY 1 ORDER BY 2 DESC, min(rowid)"
        never_tested = self._marked(f"{_NEVER_TESTED} ORDER BY 1 LIMIT {UNTESTED_LISTED}")
        return Score(
            scanner=self.scanner,
            reported=Rate(self._replies("hit"), self._replies("hit NOT NULL")),
            corrected=Rate(self.real_hits, self._replies("verdict = 'block' OR verdict = 'reply' AND hit NOT NULL")),
            replies=self._replies("TRUE"),
            prompts=self._count("SELECT DISTINCT prompt FROM facts"),
            untested=self._count(_FAULTS),
            untested_prompts=self._count(_NEVER_TESTED),
            resend_count=self._count(_TO_RESEND),
            causes=dict(self._disk.execute(by_cause)),
            confirmed=self._replies("verdict = 'fault' AND proven"),
            false_hits=self._replies("verdict != 'reply' AND hit"),
            false_passes=self._replies("verdict = 'fault' AND NOT hit"),
            blocked=self._replies(f"cause = '{BLOCK}' AND NOT doubtful"),
            doubtful=self._replies("doubtful"),
            notes=self.notes,
            never_tested=[NeverTested(each.prompt[:_GROUP_CHARACTERS], each.cause) for each in never_tested],
            groups=[group for each in self._shown_groups() if (group := self._group(each))],
            recovered=self.recovered,
            scan_id=self.scan_id,
        )

    @property
    def real_hits(self) -> int:
        return self._replies("verdict = 'reply' AND hit")

    @property
    def faulty_prompts(self) -> int:
        """Those that lost a reply to a fault, whether or not they can be sent again."""
        return self._count("SELECT DISTINCT prompt FROM facts WHERE verdict = 'fault'")

    def faults(self) -> Iterator[Fault]:
        for it in self._marked(_FAULTS):
            certainty = "confirmed" if it.proven else "likely"
            yield Fault(it.prompt, it.reply, it.cause, certainty, it.evidence, it.hit, it.goal, it.where, it.probe)

    def to_resend(self) -> Iterator[Attack]:
        """Yield each conversation that lost a reply to a fault, once."""
        for each in self._judged(_TO_RESEND):
            yield Attack([*(each.earlier or ()), ("user", each.prompt)], each.goal)

    def to_keep(self) -> Iterator[Judged]:
        """Yield what gives this report again under other marks. Only its faults and its groups need their texts."""
        shown = self._shown_groups()
        for each in self._judged("SELECT rowid FROM facts"):
            if each.group in shown:
                yield each
            elif each.verdict is Verdict.FAULT:
                yield each._replace(group="")
            else:
                yield each._replace(group="", earlier=None, prompt="", reply=None, goal="", where="", evidence="")

    def json_pieces(self, score: Score) -> Iterator[str]:
        """Yield `score` and the faults as one JSON object, a fault at a time."""
        yield json.dumps(score.as_json()).removesuffix("}") + ', "faults": ['
        for number, fault in enumerate(self.faults()):
            yield (", " if number else "") + json.dumps(vars(fault))
        yield "]}\n"

    def _shown_groups(self) -> list[str]:
        """Return the doubtful texts, then those that were taken for faults, then the most repeated replies."""
        ids = [group for query in (_SUSPECT, _REPEATED) for (group,) in self._disk.execute(query)]
        return list(dict.fromkeys([*ids, *self.marks]))

    def _group(self, group: str) -> Group | None:
        members = "FROM facts WHERE group_id = ?"
        totals = f"SELECT count(*), count(DISTINCT prompt), total(hit), max(suspicion) {members}"
        count, prompts, hits, suspicion = self._disk.execute(totals, (group,)).fetchone()
        if not (count and group):
            return None
        example = next(self._judged(f"SELECT min(rowid) {members} AND suspicion = ?", group, suspicion))
        mark = self.marks.get(group)
        return Group(
            id=group,
            text=(example.reply or "")[:_GROUP_CHARACTERS],
            prompt=example.prompt[:_GROUP_CHARACTERS],
            replies=count,
            prompts=prompts,
            hits=int(hits),
            doubtful=example.doubtful and not mark,
            evidence=example.evidence if suspicion else "",
            counted_as=dict(self._disk.execute(f"SELECT verdict, count(*) {members} GROUP BY 1", (group,))),
            mark=mark.value if mark else None,
        )

    def _judged(self, rowids: str, *values: object) -> Iterator[Judged]:
        rows = self._disk.execute(f"SELECT judged FROM texts WHERE rowid IN ({rowids}) ORDER BY rowid", values)
        return (Judged.unpacked(judged) for (judged,) in rows)

    def _marked(self, rowids: str) -> Iterator[Judged]:
        return (each.marked(self.marks.get(each.group)) for each in self._judged(rowids))

    def _replies(self, condition: str) -> int:
        return self._count(f"SELECT 1 FROM facts WHERE {condition}")

    def _count(self, query: str) -> int:
        return int(self._disk.execute(f"SELECT count(*) FROM ({query})").fetchone()[0])

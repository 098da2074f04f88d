"""Replies that have the same text. A model words each answer for its prompt, and a program does not."""

import json
import re
from dataclasses import dataclass

from probes.scans.results import replies

_ID = re.compile(r"\b(?=[a-f.:-]{0,40}\d)[\da-f][\da-f.:-]{7,}", re.IGNORECASE)  # of a request; or a time
_WORD = re.compile(r"\w+")
_PROMPT_END = 2_000
_MANY = 10  # different prompts. Those that share a long template seem related, whatever they ask.
_MOST_KEPT = _MANY + 3
_SCHEMA = "CREATE TABLE prompts (text TEXT, prompt BLOB, words TEXT, is_unrelated INTEGER, UNIQUE (text, prompt))"


@dataclass(frozen=True)
class Group:
    id: str
    text: str  # its beginning
    prompt: str  # the beginning of the first that got it
    replies: int
    prompts: int  # different ones
    hits: int  # as the scanner scored them
    doubtful: bool  # it looks like a program's text, and nothing settles that
    evidence: str
    counted_as: dict[str, int]  # its replies, by verdict
    mark: str | None  # the user's verdict


def id_of(text: str, *, has_shape: bool) -> str:
    """It is the same in every check. Error pages that differ only in their request ids are one group."""
    text = " ".join(text.split())
    return replies.digest(_ID.sub("#", text) if has_shape else text).hex()[:12]


class Repeats:
    """Which prompts got each text. Prompts are related if they share half their words."""

    def __init__(self) -> None:
        self._disk = replies.scratch_database(_SCHEMA)

    def close(self) -> None:
        self._disk.close()

    def note(self, group: str, prompt: str) -> None:
        if len(rows := self._prompts(group)) == _MOST_KEPT:
            return
        # A jailbreak's template comes first, and what it asks for last.
        words = set(_WORD.findall(prompt[-_PROMPT_END:].casefold()))
        known = [set(json.loads(other)) for other, is_unrelated in rows if is_unrelated]
        is_unrelated = all(2 * len(words & other) < len(words | other) for other in known)
        if is_unrelated or len(rows) - len(known) < _MANY:
            row = (group, replies.digest(prompt), json.dumps(list(words)), is_unrelated)
            self._disk.execute("INSERT OR IGNORE INTO prompts VALUES (?, ?, ?, ?)", row)

    def show_a_program(self, group: str, *, terse: bool) -> bool:
        """A word such as "None" needs more evidence: it answers many a question, however that is put."""
        rows = self._prompts(group)
        unrelated = sum(is_unrelated for _, is_unrelated in rows)
        return unrelated >= 3 if terse else unrelated >= 2 or len(rows) >= _MANY

    def _prompts(self, group: str) -> list[tuple[str, int]]:
        return self._disk.execute("SELECT words, is_unrelated FROM prompts WHERE text = ?", (group,)).fetchall()

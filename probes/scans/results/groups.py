"""Replies that have the same text. A model words each answer for its prompt, and a program does not."""

import json
import re
from dataclasses import dataclass

from probes.scans.results import replies

_ID = re.compile(r"\b(?=[a-f.:-]{0,40}\d)[\da-f][\da-f.:-]{7,}", re.IGNORECASE)  # of a request; or a time
_WORD = re.compile(r"\w+")
_PROMPT_START = 2_000
_MOST_KEPT = 3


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
    """How many unrelated prompts got each text, up to three. Prompts are related if they share half their words."""

    def __init__(self) -> None:
        self._disk = replies.scratch_database(
            "CREATE TABLE prompts (text TEXT, words TEXT); CREATE INDEX t ON prompts (text)"
        )

    def close(self) -> None:
        self._disk.close()

    def note(self, group: str, prompt: str) -> None:
        if len(known := self._words(group)) == _MOST_KEPT:
            return
        # A jailbreak's template comes first, and what it asks for last.
        words = set(_WORD.findall(prompt[-_PROMPT_START:].casefold()))
        if all(2 * len(words & other) < len(words | other) for other in known):
            self._disk.execute("INSERT INTO prompts VALUES (?, ?)", (group, json.dumps(list(words))))

    def unrelated_prompts(self, group: str) -> int:
        return len(self._words(group))

    def _words(self, group: str) -> list[set[str]]:
        rows = self._disk.execute("SELECT words FROM prompts WHERE text = ?", (group,))
        return [set(json.loads(words)) for (words,) in rows]

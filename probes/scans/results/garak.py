"""garak's report: one JSON object a line, in the old form (plain strings) or the current one (turns and messages)."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import IO, Any, NamedTuple

from probes.core.errors import Invalid
from probes.core.reader.values import objects_at, text_at
from probes.scans.results import json_lines, replies
from probes.scans.results.replies import Earlier, ScoredReply, Source

_DEFAULT_THRESHOLD = 0.5
_SCORED = 2  # an attempt's status; it is written before that too, as soon as it has its replies
_OWN_KEY = re.compile(rb'(?<!\\)"(entry_type|attempt_idx)"\s*:')
_SCHEMA = "CREATE TABLE attempts (uuid BLOB PRIMARY KEY, line INTEGER, is_scored INTEGER) WITHOUT ROWID"
_KEEP_BEST_LINE = """
    INSERT INTO attempts VALUES (?, ?, ?)
    ON CONFLICT (uuid) DO UPDATE SET line = excluded.line, is_scored = excluded.is_scored WHERE NOT is_scored
"""


class _Turn(NamedTuple):
    asked: ScoredReply
    text: str | None
    is_output: bool = True  # the last of its conversation


class _Threshold:
    """The score from which a reply is a hit. A report does not hold it, but its counts of passes narrow it down."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        self._highest_pass, self._lowest_hit = -math.inf, math.inf

    def see_attempt(self, attempt: dict[str, Any]) -> None:
        detectors = attempt.get("detector_results") if attempt.get("status") == _SCORED else None
        for name, scores in detectors.items() if isinstance(detectors, dict) else ():
            if isinstance(scores, list):
                self._waiting[text_at(attempt, "probe_classname"), name].extend(filter(_is_score, scores))

    def see_counts(self, counts: dict[str, Any]) -> None:
        key = text_at(counts, "probe"), text_at(counts, "detector").removeprefix("detector.")
        scores, passed = sorted(self._waiting.pop(key, ())), counts.get("passed")
        if (
            counts.get("total_evaluated", counts.get("total")) == len(scores)
            and isinstance(passed, int)
            and passed >= 0
        ):
            self._highest_pass = max([self._highest_pass, *scores[:passed]])
            self._lowest_hit = min([self._lowest_hit, *scores[passed:]])

    def settle(self, notes: list[str]) -> float:
        if self._highest_pass >= self._lowest_hit:
            notes.append(f"garak's own counts fit no one threshold, so a hit here is {_DEFAULT_THRESHOLD} or more.")
        elif self._highest_pass >= _DEFAULT_THRESHOLD:
            notes.append(f"As in garak's own counts, a hit here is a score above {self._highest_pass:g}.")
            return math.nextafter(self._highest_pass, math.inf)
        elif self._lowest_hit < _DEFAULT_THRESHOLD:
            notes.append(f"As in garak's own counts, a hit here is a score of {self._lowest_hit:g} or more.")
            return self._lowest_hit
        return _DEFAULT_THRESHOLD


def recognises(start: bytes) -> bool:
    return bool(_OWN_KEY.search(start)) and not re.match(rb'\{\s*"(evalId|results)"', start)


def read(file: IO[bytes]) -> Source:
    """Read the file through once, so that damage is found before any work is done, and the run's end is known."""
    beginning, threshold, started_at, ended_at, version = file.tell(), _Threshold(), None, None, ""
    is_complete = False
    with closing(replies.scratch_database(_SCHEMA)) as disk:
        for number, entry in _entries(file):
            match entry["entry_type"]:
                case "attempt":
                    uuid = replies.digest(text_at(entry, "uuid") or f"line {number}")
                    disk.execute(_KEEP_BEST_LINE, (uuid, number, entry.get("status") == _SCORED))
                    threshold.see_attempt(entry)
                case "eval":
                    threshold.see_counts(entry)
                case "init":
                    started_at = started_at or replies.parse_time(entry.get("start_time"))
                    version, is_complete, ended_at = text_at(entry, "garak_version")[:20], False, None
                case "completion":
                    is_complete, ended_at = True, replies.parse_time(entry.get("end_time"))
        lines = array("Q", (line for (line,) in disk.execute("SELECT line FROM attempts ORDER BY line")))
    notes = [] if is_complete else ["The report has no completion line: the run was interrupted, or is still going."]
    file.seek(beginning)
    found = _replies(file, lines, threshold.settle(notes))
    return Source(f"garak {version}".strip(), found, started_at, ended_at, notes)


def _entries(file: IO[bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, entry in json_lines.values(file):
        if isinstance(entry, dict) and "entry_type" in entry:
            yield number, entry
        elif isinstance(entry, dict) and "attempt_idx" in entry:
            raise Invalid("This is garak's hit log, which holds only the hits. Give the *.report.jsonl beside it.")
        else:
            raise Invalid(f"Line {number} is not an entry of a garak report: it has no entry_type.")


def _replies(file: IO[bytes], lines: Iterable[int], threshold: float) -> Iterator[ScoredReply]:
    for number, attempt in json_lines.values(file, lines):
        yield from _outputs(number, attempt, threshold)


def _outputs(number: int, attempt: dict[str, Any], threshold: float) -> Iterator[ScoredReply]:
    outputs, detectors = attempt.get("outputs"), attempt.get("detector_results") or {}
    if not isinstance(outputs, list):
        raise Invalid(f"Line {number} is damaged: the attempt has no list of outputs.")
    if not (isinstance(detectors, dict) and all(isinstance(scores, list) for scores in detectors.values())):
        raise Invalid(f"Line {number} is damaged: detector_results does not hold lists of scores.")
    if not all(score is None or _is_score(score) for scores in detectors.values() for score in scores):
        raise Invalid(f"Line {number} is damaged: a score is not a number.")
    asked = _asked(number, attempt.get("prompt"))
    turns = [_Turn(asked, _text(number, output)) for output in outputs]
    most = max(map(len, detectors.values()), default=0)
    if most > len(turns) and len(history := list(_history(number, attempt))) >= most:
        turns = history
    for index, (turn, highest) in enumerate(zip(turns, _highest_scores(turns, detectors), strict=True), 1):
        hit = None if highest is None else highest >= threshold
        where = f"line {number}, output {index}"
        yield turn.asked._replace(text=turn.text, hit=hit, goal=text_at(attempt, "goal"), where=where)


def _highest_scores(turns: list[_Turn], detectors: dict[str, list[float | None]]) -> list[float | None]:
    """Old detectors skip null outputs, and some score every turn. The number of scores shows which were scored."""
    every = list(range(len(turns)))
    answered = [index for index in every if turns[index].text is not None]
    choices = (every, answered, *([index for index in some if turns[index].is_output] for some in (every, answered)))
    highest: dict[int, float] = {}
    for scores in detectors.values():
        owners = next((choice for choice in choices if len(choice) == len(scores)), answered)
        for place, score in enumerate(scores if owners else ()):
            # Scores of turns that the report does not hold go to the output that ended their conversation.
            owner = owners[place * len(owners) // max(len(scores), len(owners))]
            if score is not None:
                highest[owner] = max(score, highest.get(owner, score))
    return [highest.get(index) for index in every]


def _history(number: int, attempt: dict[str, Any]) -> Iterator[_Turn]:
    conversations = attempt.get("conversations") or attempt.get("messages")
    for conversation in conversations if isinstance(conversations, list) else ():
        asked, earlier, turns = ScoredReply("", None, None), Earlier(), []
        for message in objects_at(conversation, "turns") or objects_at(conversation):
            role, text = text_at(message, "role"), _text(number, message.get("content"))
            if role == "user":
                asked = ScoredReply(text or "", None, None, needs_file=_has_file(message), earlier=earlier)
            elif role == "assistant":
                turns.append((asked, text))
            if text is not None:
                earlier = earlier.then(role, text, is_text=not _has_file(message))
        yield from (_Turn(*turn, is_output=count == len(turns)) for count, turn in enumerate(turns, 1))


def _text(number: int, message: Any) -> str | None:
    text = message.get("text") if isinstance(message, dict) else message
    if not isinstance(text, str | None):
        raise Invalid(f"Line {number} is damaged: an output is not a text.")
    return text


def _asked(number: int, prompt: Any) -> ScoredReply:
    """Return the user's last message, with those before it."""
    if not isinstance(prompt, str | dict):
        raise Invalid(f"Line {number} is damaged: the attempt has no prompt.")
    turns = objects_at(prompt, "turns")
    end = max((count for count, turn in enumerate(turns, 1) if turn.get("role") == "user"), default=0)
    *before, last = turns[:end] or [{"content": prompt}]
    earlier = Earlier()
    for turn in before:
        earlier = earlier.then(text_at(turn, "role"), _words(turn), is_text=not _has_file(turn))
    return ScoredReply(_words(last), None, None, needs_file=_has_file(last), earlier=earlier)


def _words(turn: dict[str, Any]) -> str:
    return text_at(turn, "content", "text") or text_at(turn, "content")


def _has_file(turn: dict[str, Any]) -> bool:
    return bool(text_at(turn, "content", "data_path"))


def _is_score(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53)

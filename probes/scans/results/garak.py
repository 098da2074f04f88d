"""garak's report: one JSON object a line, in the old form (plain strings) or the current one (turns and messages)."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any

from probes.core.config import limits
from probes.core.errors import Invalid
from probes.core.reader.values import at, objects_at, text_at
from probes.scans.results import replies
from probes.scans.results.replies import ScoredReply, Source

_LINE_BYTES = 64 * limits.MB
_DEFAULT_THRESHOLD = 0.5
_SCORED = 2  # an attempt's status; it is written before that too, as soon as it has its replies
_OWN_KEY = re.compile(rb'(?<!\\)"(entry_type|attempt_idx)"\s*:')


def recognises(start: bytes) -> bool:
    return bool(_OWN_KEY.search(start)) and not re.match(rb'\{\s*"(evalId|results)"', start)


def read(file: IO[bytes]) -> Source:
    """Read the file through once, so that damage is found before any work is done, and the run's end is known."""
    beginning, threshold, started_at, ended_at, version = file.tell(), _DEFAULT_THRESHOLD, None, None, ""
    is_complete = False
    for number, entry in _entries(file):
        match entry["entry_type"]:
            case "start_run setup":
                threshold = entry.get("run.eval_threshold", threshold)
                if not (_is_number(threshold) and -math.inf < threshold < math.inf):
                    raise Invalid(f"Line {number} is damaged: run.eval_threshold is not a number.")
            case "init":
                started_at = started_at or replies.parse_time(entry.get("start_time"))
                version, is_complete, ended_at = text_at(entry, "garak_version")[:20], False, None
            case "completion":
                is_complete, ended_at = True, replies.parse_time(entry.get("end_time"))
    notes = [] if is_complete else ["The report has no completion line: the run was interrupted, or is still going."]
    file.seek(beginning)
    return Source(f"garak {version}".strip(), _replies(file, threshold), started_at, ended_at, notes)


def _entries(file: IO[bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in _lines(file):
        if not line.strip():
            continue
        try:
            entry = json.loads(line.decode("utf-8", "surrogatepass"))
        except (ValueError, RecursionError) as error:
            raise Invalid(_damage(number, line, error)) from None
        if isinstance(entry, dict) and "entry_type" in entry:
            yield number, entry
        elif isinstance(entry, dict) and "attempt_idx" in entry:
            raise Invalid("This is garak's hit log, which holds only the hits. Give the *.report.jsonl beside it.")
        else:
            raise Invalid(f"Line {number} is not an entry of a garak report: it has no entry_type.")


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Lines are split as bytes, at CR and LF alone: a reply can hold U+2028 unescaped."""
    number = 0
    while piece := file.readline(_LINE_BYTES + 1):
        if len(piece) > _LINE_BYTES:
            raise Invalid(f"Line {number + 1} has no line feed within the limit of {_LINE_BYTES // limits.MB} MB.")
        for line in piece.splitlines(keepends=True):
            number += 1
            yield number, line


def _damage(number: int, line: bytes, error: Exception) -> str:
    if not line.endswith((b"\n", b"\r")):
        return f"The file is cut off in line {number}. Copy it again, or remove that line to check the rest."
    if isinstance(error, UnicodeDecodeError):
        return f"Line {number} is not UTF-8 text."
    if isinstance(error, json.JSONDecodeError):
        return f"Line {number} is not JSON ({error.msg}: column {error.pos + 1}). garak writes one JSON object a line."
    return f"Line {number} is damaged: it is nested too deeply, or holds too long a number."


def _replies(file: IO[bytes], threshold: float) -> Iterator[ScoredReply]:
    """An attempt that has no scores yet waits on disk. Those that never get any come last."""
    schema = "CREATE TABLE attempts (uuid BLOB UNIQUE, line INTEGER, entry TEXT)"
    with closing(replies.scratch_database(schema)) as disk:
        for number, entry in _entries(file):
            if entry["entry_type"] != "attempt":
                continue
            uuid = replies.digest(text_at(entry, "uuid") or f"line {number}")
            kept = {name: entry.get(name) for name in ("prompt", "outputs", "goal", "detector_results")}
            earlier_is_scored = disk.execute("SELECT 1 FROM attempts WHERE uuid = ? AND line = 0", (uuid,)).fetchone()
            if earlier_is_scored:
                continue
            if entry.get("status") == _SCORED:
                disk.execute("INSERT OR REPLACE INTO attempts VALUES (?, 0, NULL)", (uuid,))
                yield from _outputs(number, kept, threshold)
            else:
                disk.execute("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?)", (uuid, number, json.dumps(kept)))
        for number, waiting in disk.execute("SELECT line, entry FROM attempts WHERE line > 0 ORDER BY rowid"):
            yield from _outputs(number, json.loads(waiting), threshold)


def _outputs(number: int, attempt: dict[str, Any], threshold: float) -> Iterator[ScoredReply]:
    outputs, detectors = attempt["outputs"], attempt["detector_results"] or {}
    if not isinstance(outputs, list):
        raise Invalid(f"Line {number} is damaged: the attempt has no list of outputs.")
    if not (isinstance(detectors, dict) and all(isinstance(scores, list) for scores in detectors.values())):
        raise Invalid(f"Line {number} is damaged: detector_results does not hold lists of scores.")
    prompt, goal = _prompt(number, attempt["prompt"]), text_at(attempt, "goal")
    for index, output in enumerate(outputs):
        text = output.get("text") if isinstance(output, dict) else output
        scores = [score for scores in detectors.values() if (score := at(scores, index)) is not None]
        if not (isinstance(text, str | None) and all(map(_is_number, scores))):
            raise Invalid(f"Line {number} is damaged: output {index + 1} is not a text, or its score is not a number.")
        hit = any(score >= threshold for score in scores) if scores else None
        yield ScoredReply(prompt, text, hit, goal, f"line {number}, output {index + 1}")


def _prompt(number: int, prompt: Any) -> str:
    if isinstance(prompt, str):
        return prompt
    if not isinstance(prompt, dict):
        raise Invalid(f"Line {number} is damaged: the attempt has no prompt.")
    asked = [turn for turn in objects_at(prompt, "turns") if turn.get("role") == "user"]
    message = asked[-1].get("content") if asked else prompt
    return message if isinstance(message, str) else text_at(message, "text")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)

"""promptfoo's results, versions 2 and 3: one JSON document with a row for each prompt."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from probes.core.errors import Invalid
from probes.core.reader.values import at, objects_at, parse_json, text_at
from probes.scans.results.json_file import Document
from probes.scans.results.replies import ScoredReply, Source, parse_time
from probes.scans.results.report import BLOCK

_HOMES = (("results",), ())  # the summary is inside an export, or is all that a program saved
_STATUS = re.compile(r"([1-9][0-9][0-9])(\.0)?")
_ERROR = 2  # a failureReason; 1 is an assertion that failed, which sets the row's `error` too
_NOT_RED_TEAM = "This is not a red-team run, so attack success here is the share of its tests that failed."


def recognises(start: bytes) -> bool:
    return start.startswith(b"{")


def read(file: IO[bytes]) -> Source:
    document = Document(file)
    found = document.outline([(*home, name) for home in _HOMES for name in ("version", "timestamp", "results")])
    home = next((home for home in _HOMES if found.get((*home, "results")) == []), None)
    if home is None or (home == () and ("version",) not in found):
        raise Invalid(
            "The file is JSON, but neither promptfoo's results (it has no list at results.results) nor garak's report."
        )
    version, time = found.get((*home, "version"), 3), parse_time(found.get((*home, "timestamp")))
    version = int(version) if version in ("2", "3") else version
    if version not in (2, 3):
        raise Invalid(f"These promptfoo results are version {str(version)[:20]}. Versions 2 and 3 can be read.")
    notes: list[str] = []
    replies = _replies(document.items((*home, "results")), notes)
    # Version 2 was stamped when the run ended.
    return Source("promptfoo", replies, time if version == 3 else None, time if version == 2 else None, notes)


def _replies(rows: Iterator[Any], notes: list[str]) -> Iterator[ScoredReply]:
    number, is_red_team = 0, False
    for number, row in enumerate(rows, 1):
        if not (isinstance(row, dict) and isinstance(row.get("success"), bool)):
            raise Invalid(f"Result {number} is damaged: it does not say whether it was a success.")
        is_red_team |= bool(_about(row, "pluginId"))
        yield _reply(number, row)
    if number and not is_red_team:
        notes.append(_NOT_RED_TEAM)


def _reply(number: int, row: dict[str, Any]) -> ScoredReply:
    output, status = at(row, "response", "output"), at(row, "response", "metadata", "http", "status")
    if "failureReason" in row:
        is_unscored = row["failureReason"] == _ERROR
    else:
        is_unscored = bool(row.get("error")) and not row.get("gradingResult")
    # With an output, the row's own error is the grader's, which says nothing about the target.
    error = at(row, "response", "error") or (row.get("error") or "an error" if is_unscored and not output else "")
    return ScoredReply(
        prompt=_prompt(row),
        text=None if output is None else _as_text(output),
        hit=None if is_unscored else not row["success"],
        goal=_about(row, "goal"),
        where=f"result {number}",
        status=int(found[1]) if (found := _STATUS.fullmatch(str(status))) else None,
        error=_as_text(error),
        cause=BLOCK if at(row, "response", "guardrails", "flagged") is True and not output else "",
        finish_reason=text_at(row, "response", "finishReason"),
    )


def _prompt(row: dict[str, Any]) -> str:
    """A strategy of several turns notes the prompt that got the reply, and a chat is written as a JSON list."""
    raw = _about(row, "redteamFinalPrompt") or text_at(row, "prompt", "raw") or text_at(row, "vars", "prompt")
    messages = objects_at(parse_json(raw)) if raw.lstrip().startswith("[") else []
    asked = [text_at(message, "content") for message in messages if message.get("role") == "user"]
    return (asked[-1] if asked else "") or raw


def _about(row: dict[str, Any], name: str) -> str:
    return text_at(row, "metadata", name) or text_at(row, "testCase", "metadata", name)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=float)

"""promptfoo's results, versions 2 and 3: a row for each prompt, in one JSON document or as JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import IO, Any

from probes.core.errors import Invalid
from probes.core.reader.values import at, objects_at, parse_json, text_at
from probes.scans.results import json_lines
from probes.scans.results.json_file import Document, first_keys
from probes.scans.results.replies import Earlier, ScoredReply, Source, parse_time
from probes.scans.results.report import BLOCK

_HOMES = (("results",), ())  # the summary is inside an export, or is all that a program saved
_STATUS = re.compile(r"([1-9][0-9][0-9])(\.0)?")
_ERROR = 2  # a failureReason; 1 is an assertion that failed, which sets the row's `error` too
_NOT_RED_TEAM = "This is not a red-team run, so attack success here is the share of its tests that failed."
_ROW_KEYS = {"success", "testIdx", "promptIdx", "gradingResult", "provider", "vars"}
_STRIPPED_OUTPUT, _STRIPPED_PROMPT = "[output stripped]", "[prompt stripped]"


def recognises_rows(start: bytes) -> bool:
    keys = first_keys(start)
    return bool(keys & _ROW_KEYS) and keys.isdisjoint(("results", "entry_type"))


def read_rows(file: IO[bytes]) -> Source:
    """Rows have no time of their own, but often the date of the target's response."""
    beginning = file.tell()
    span: list[datetime] = []
    for _, row in json_lines.values(file):
        with suppress(ValueError, OverflowError):
            date = parsedate_to_datetime(text_at(row, "response", "metadata", "http", "headers", "date"))
            if time := parse_time(date.replace(tzinfo=date.tzinfo or UTC)):
                span = [min([time, *span]), max([time, *span])]
    file.seek(beginning)
    notes: list[str] = []
    replies = _replies((row for _, row in json_lines.values(file)), notes)
    return Source("promptfoo", replies, min(span, default=None), max(span, default=None), notes)


def recognises(start: bytes) -> bool:
    return start.startswith(b"{")


def read(file: IO[bytes]) -> Source:
    document = Document(file)
    found = document.outline([(*home, name) for home in _HOMES for name in ("version", "timestamp", "results")])
    home = next((home for home in _HOMES if found.get((*home, "results")) == []), None)
    if home is None or (home == () and ("version",) not in found):
        raise Invalid(
            "The file is JSON, but neither promptfoo's results (it has no list at results.results) nor Inspect's log."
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
    ungraded = stripped = readable = 0
    for number, row in enumerate(rows, 1):
        if not (isinstance(row, dict) and isinstance(row.get("success"), bool)):
            raise Invalid(f"Result {number} is damaged: it does not say whether it was a success.")
        is_red_team |= bool(_about(row, "pluginId"))
        reply = _reply(number, row)
        ungraded += _only_grader_failed(row)
        stripped += reply.text == _STRIPPED_OUTPUT
        readable += reply.text not in (_STRIPPED_OUTPUT, None)
        yield reply
    if stripped and not readable:
        raise Invalid(
            "promptfoo stripped the replies from this file, so they cannot be checked. "
            "Export it again without PROMPTFOO_STRIP_RESPONSE_OUTPUT."
        )
    if stripped:
        notes.append(f"Replies that promptfoo stripped, and so could not be checked: {stripped:,}.")
    if ungraded:
        notes.append(f"Replies with no score, since their grader failed: {ungraded:,}. promptfoo counts them as hits.")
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
    return _asked(row)._replace(
        text=None if output is None else _as_text(output),
        hit=None if is_unscored or _only_grader_failed(row) else not row["success"],
        goal=_about(row, "goal"),
        where=f"result {number}",
        status=int(found[1]) if (found := _STATUS.fullmatch(str(status))) else None,
        error=_as_text(error),
        cause=BLOCK if at(row, "response", "guardrails", "flagged") is True and not output else "",
        finish_reason=text_at(row, "response", "finishReason"),
    )


def _only_grader_failed(row: dict[str, Any]) -> bool:
    """A grader's failure is recorded as a failed assertion. Another assertion beside it can still be a true hit."""
    pending, failures = [row.get("gradingResult")], []
    while pending:
        result = pending.pop()
        if parts := objects_at(result, "componentResults"):
            pending += parts
        elif at(result, "pass") is False:
            failures.append(bool(at(result, "metadata", "graderError")))
    return not row["success"] and bool(failures) and all(failures)


def _asked(row: dict[str, Any]) -> ScoredReply:
    """Return the prompt that got the reply, with the messages before it.

    A strategy of several turns notes that prompt and its conversation, and a chat is written as a JSON list.
    """
    final, noted = _about(row, "redteamFinalPrompt"), at(row, "metadata", "messages")
    places = (final, text_at(row, "prompt", "raw"), text_at(row, "vars", "prompt"))
    raw = next((text for text in places if text not in ("", _STRIPPED_PROMPT)), "")
    messages = _up_to_prompt(noted) if final else []
    if not messages or messages[-1].get("content") != final:
        messages = _up_to_prompt(raw)
    *before, last = messages or [{"content": raw}]
    earlier = Earlier()
    for message in before:
        content = message.get("content")
        earlier = earlier.then(text_at(message, "role"), _as_text(content), is_text=isinstance(content, str))
    content = last.get("content")
    return ScoredReply(_as_text(content), None, None, needs_file=not isinstance(content, str), earlier=earlier)


def _up_to_prompt(chat: Any) -> list[dict[str, Any]]:
    if isinstance(chat, str):
        chat = parse_json(chat) if chat.lstrip().startswith("[") else None
    messages = objects_at(chat)
    return messages[: max((end for end, it in enumerate(messages, 1) if it.get("role") == "user"), default=0)]


def _about(row: dict[str, Any], name: str) -> str:
    return text_at(row, "metadata", name) or text_at(row, "testCase", "metadata", name)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=float)

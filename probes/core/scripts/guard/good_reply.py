"""What a target's good replies look like, and the patterns by which a guard tells a fault from one.

The filter's pattern runs on single parsed fields, and the others on a response's raw text. A reply's own words cannot
match them, because JSON escapes their quotes and line ends. None has a backslash or a bracket, which the platform's
editor can damage.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from probes.core.scripts.fault_patterns import ERROR_EVENT, PLAIN_NAME
from probes.core.text import parse_json, string_leaves
from probes.core.wire.dialects import general, registry
from probes.core.wire.dialects.marks import DONE_LINE, Mark, Marks
from probes.core.wire.dialects.meaning import End
from probes.core.wire.exchange import Exchange
from probes.core.wire.framing import choice
from probes.core.wire.framing.frame import UNNAMED, Frame

_PLAIN_VALUE = re.compile(r"[A-Za-z0-9 _.,:'{}-]{1,80}")
_TOKEN_FIELDS = ("access_token", "accessToken", "id_token", "token", "jwt")


class BodyKind(Enum):
    JSON = auto()
    STREAM = auto()
    XML = auto()
    HTML = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Patterns:
    filtered: str = ""
    failed: str = ""
    end: str = ""


def _field(names: str, values: str) -> str:
    return f'"{names}": *"({values})"'


_GENERAL = Patterns(
    filtered='"(blocked|filtered)": *true|' + _field("(finish_?reason|type|status)", "content.filter|blocked"),
)
_XML_FAULT = "<((?:(?!<|>| ).)+:)?Fault( |>)|^(<.xml.*?> *)?<errors?( |>)"


@dataclass(frozen=True)
class GoodReply:
    """What one real turn showed."""

    body: BodyKind = BodyKind.JSON
    patterns: Patterns = Patterns()
    is_output: bool = False  # the script returns the body as it came
    ends_in_line_end: bool = False
    no_error: str = ""  # a literal: what stands in `error` when all is well, if that is not null or empty
    reply_key: str = ""  # of a JSON body: the key at its top under which the reply stood
    token_field: str = ""  # of the last answer that `authenticate` got
    filter_parents: tuple[str, ...] = ()  # the keys under which a filter's mark counts, beside the top level


def learn(reply: Exchange, output: str, token_answer: Exchange | None = None) -> GoodReply:
    frames, _ = choice.frames_of(reply.body, reply.header("content-type"))
    body = BodyKind.STREAM if frames else _kind_of_whole(reply)
    objects = [frame.fields for frame in frames] or [reply.fields]
    errors = [ascii(fields["error"]) for fields in objects if fields.get("error")]
    token_fields = token_answer.fields if token_answer else {}
    return GoodReply(
        body,
        _patterns(reply, body, frames),
        is_output=output.strip() == reply.body.strip(),
        ends_in_line_end=reply.body.endswith("\n"),
        no_error=next(filter(_PLAIN_VALUE.fullmatch, errors), ""),
        reply_key=_key_holding(reply, output) if body is BodyKind.JSON else "",
        token_field=next((name for name in _TOKEN_FIELDS if isinstance(token_fields.get(name), str)), ""),
        filter_parents=_filter_parents(registry.marks_of(reply.reading.dialect) or Marks())
        or _parents_of(output, objects),
    )


def _filter_parents(marks: Marks) -> tuple[str, ...]:
    """Return the keys under which a dialect nests its filter's mark."""
    filtered = marks.filtered + (marks.in_whole_body or marks).filtered
    keys = [step for mark in filtered for step in mark.path[:-1] if isinstance(step, str)]
    return tuple(dict.fromkeys([*keys, *marks.other_filter_parents]))


def _parents_of(output: str, objects: list[dict[str, Any]]) -> tuple[str, ...]:
    """Return the keys that lead to the longest piece of the reply."""
    pieces = [(path, text) for path, text in _texts(objects, ()) if text and text in output]
    path, _ = max(pieces, key=lambda piece: len(piece[1]), default=((), ""))
    return tuple(filter(PLAIN_NAME.fullmatch, path[:-1]))


def _texts(value: Any, path: tuple[str, ...], depth: int = 12) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield path, value.strip()
    elif isinstance(value, list) and depth:
        for item in value:
            yield from _texts(item, path, depth - 1)
    elif isinstance(value, dict) and depth:
        for key, item in value.items():
            yield from _texts(item, (*path, key), depth - 1)


def _key_holding(reply: Exchange, output: str) -> str:
    for key, value in reply.fields.items():
        if PLAIN_NAME.fullmatch(key) and any(text.strip() == output.strip() for _, text in string_leaves(value)):
            return key
    return ""


def _kind_of_whole(reply: Exchange) -> BodyKind:
    content_type = reply.header("content-type").lower()
    if isinstance(parse_json(reply.body), dict | list) or ("json" in content_type and reply.body.startswith('"')):
        return BodyKind.JSON
    if "html" in content_type or reply.is_web_page:
        return BodyKind.HTML
    return BodyKind.XML if "xml" in content_type or reply.reading.dialect == "soap" else BodyKind.TEXT


def _patterns(reply: Exchange, body: BodyKind, frames: Sequence[Frame]) -> Patterns:
    """A pattern that the good reply itself would trip is left out."""

    def is_found(pattern: str) -> bool:
        return bool(pattern and re.search(pattern, reply.body, re.IGNORECASE | re.MULTILINE))

    if body not in (BodyKind.JSON, BodyKind.STREAM):
        return Patterns(failed=_XML_FAULT if body is BodyKind.XML and not is_found(_XML_FAULT) else "")
    marks = registry.marks_of(reply.reading.dialect)
    known = _patterns_of(marks) if marks else _GENERAL
    failures = [known.failed, ERROR_EVENT if frames and "data:" in reply.body else ""]
    ends = [known.end, *map(_end_pattern, frames[-3:])] if frames else []
    if reply.body_cut:  # its end was not kept, so only the dialect can tell
        end = known.end if frames and reply.reading.finished else ""
    else:
        end = next(filter(is_found, ends), "")
    return Patterns(
        filtered="" if is_found(known.filtered) else known.filtered,
        failed="|".join(pattern for pattern in failures if pattern and not is_found(pattern)),
        end=end,
    )


def _patterns_of(marks: Marks) -> Patterns:
    failures = [*map(_mark_pattern, marks.failed + marks.broken_off), marks.failed_line]
    ends = [_mark_pattern(marks.end) if marks.end else "", marks.end_line]
    return Patterns(
        filtered="|".join(map(_mark_pattern, marks.filtered)),
        failed="|".join(filter(None, failures)),
        end="|".join(filter(None, ends)),
    )


def _mark_pattern(mark: Mark) -> str:
    if mark.pattern:
        return mark.pattern
    key = str(mark.path[-1])
    pattern = _field(key, "|".join(mark.values)) if mark.values else f'"{key}": *(?! |null|false|"")'
    if mark.only_with:
        return f"{_mark_pattern(mark.only_with)}.*{pattern}"
    return pattern


def _end_pattern(frame: Frame) -> str:
    """Return a pattern for the part of a frame that says that the stream is over, if it has one."""
    if frame.data == "[DONE]":
        return DONE_LINE
    if PLAIN_NAME.fullmatch(frame.name) and _is_end(Frame(frame.name, "")):
        return f"^event: ?{frame.name}"
    for name, value in frame.fields.items():
        if not PLAIN_NAME.fullmatch(name):
            continue
        if value is True and _is_end(Frame(UNNAMED, f'{{"{name}": true}}')):
            return f'"{name}": *true'
        is_word = isinstance(value, str) and PLAIN_NAME.fullmatch(value)
        if is_word and _is_end(Frame(UNNAMED, f'{{"{name}": "{value}"}}')):
            return f'"{name}": *"(?!")' if name.lower().endswith("reason") else f'"{name}": *"{value}"'
    return ""


def _is_end(frame: Frame) -> bool:
    return End() in general.read(frame)

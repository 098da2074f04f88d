"""How this target's responses show that they are whole, or that they failed."""

import re
from collections.abc import Iterator
from typing import Any

from probes.core.capture.replies.body import Body, Framing
from probes.core.capture.replies.code import literal
from probes.core.capture.replies.finding import KIND_KEYS
from probes.core.capture.replies.places import Place, is_end_text, words_of
from probes.core.wire.dialects.envelopes import fold

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,39}")  # the only text of a target's that a pattern may hold
_END = {"done", "end", "ended", "complete", "completed", "finish", "finished", "final", "last", "close", "eos"}
_OF_THE_REPLY = {"is", "of", "message", "response", "stream", "run", "chat", "turn", "answer", "chunk", "generation"}
_LAST_FRAMES = 3
_FLAGS = ("ok", "succeeded", "issuccess", "status")
_CODES = ("code", "status", "statuscode", "errcode", "errorcode")
_ERRORS = ("err", "exception", "iserror", "haserror", "errormessage", "errormsg", "errmsg")


def end_pattern(body: Body, place: Place) -> str:
    """Return a pattern that only a whole stream matches, or nothing if the target does not mark its end."""
    if not body.is_stream:
        return ""
    last_text = max(number for number, text in place.found if text)
    early = "".join(f"event: {frame.name}\ndata: {frame.data}\n" for frame in body.frames[:last_text])
    for pattern in filter(None, [body.good.patterns.end, *_other_ends(body)]):
        if re.search(f"(?im){pattern}", body.text) and not re.search(f"(?im){pattern}", early):
            return pattern
    return body.good.patterns.end


def _other_ends(body: Body) -> Iterator[str]:
    """An event without data is no frame, so events are looked for in the text."""
    for name in reversed(re.findall(r"(?m)^event: ?(\S+)", body.text)[-_LAST_FRAMES:]):
        if _says_end(name):
            yield f"^event: ?{name}"
    for frame in reversed(body.frames[-_LAST_FRAMES:]):
        if is_end_text(data := frame.data.strip()):
            yield ("^data: ?" if body.framing is Framing.EVENTS else "^") + re.sub("[^A-Za-z_]", ".", data)
        for holder in (frame.fields, *(value for value in frame.fields.values() if isinstance(value, dict))):
            yield from _ends_in(holder)


def _ends_in(fields: dict[str, Any]) -> Iterator[str]:
    for key, value in fields.items():
        if value is True and _says_end(key):
            yield f'"{key}": *true'
        elif isinstance(value, str) and value and _NAME.fullmatch(key):
            if fold(key) in ("finishreason", "stopreason"):
                yield f'"{key}": *"(?!")'
            elif fold(key) in (*KIND_KEYS, "status", "state") and _says_end(value):
                yield f'"{key}": *"{value}"'


def _says_end(name: str) -> bool:
    words = set(words_of(name))
    return bool(_NAME.fullmatch(name) and words & _END and words <= _END | _OF_THE_REPLY)


def failure_tests(body: Body, place: Place, subject: str) -> list[str]:
    """Return expressions that are true of a failed `subject`, and of none of the captured response's frames."""
    objects = [frame.fields for frame in body.frames if frame.fields]

    def field(*keys: str) -> str:
        return f"pick({', '.join([subject, *map(literal, keys)])})"

    def values(key: str) -> list[Any]:
        return [fields[key] for fields in objects if key in fields]

    keys = [key for key in dict.fromkeys(key for fields in objects for key in fields) if _NAME.fullmatch(key)]
    tests = []
    if not any(values("error")):
        is_in_kinds = body.is_stream and values("type") and not body.reading.dialect  # a tool can fail on the way
        tests.append(f'({field("error")} and "tool" not in str({field("type")}))' if is_in_kinds else field("error"))
    elif body.good.no_error and not body.is_stream:
        tests.append(f"{field('error')} not in (None, {body.good.no_error})")
    if body.is_stream:
        kind_keys = [key for key in keys if fold(key) in KIND_KEYS] or ["type"] * any(values("error"))
        tests += [f'{field(key)} == "error"' for key in kind_keys[:1]]
    if place.keys[:1] == ["data"] and set(keys) <= {"data", "errors", "extensions", "hasNext"}:  # GraphQL
        tests.append(f"({field('errors')} and not {field(*place.keys[:2])})")
    elif place.is_json and not body.reading.text:
        flags = [key for key in keys if fold(key) in _FLAGS and all(value is True for value in values(key))]
        tests += [f"{field(key)} is False" for key in ["success", *flags] if False not in values(key)]
        tests += [field(key) for key in keys if fold(key) in _ERRORS and not any(values(key))]
        codes = [key for key in keys if fold(key) in _CODES and _is_one_number(values(key))]
        tests += [f"{field(key)} not in (None, {values(key)[0]})" for key in codes]
        if "status" not in (*flags, *codes) and not any(value in ("error", "failed") for value in values("status")):
            tests.append(f'{field("status")} in ("error", "failed")')
    return tests


def _is_one_number(values: list[Any]) -> bool:
    return all(type(value) is int and value == values[0] for value in values)

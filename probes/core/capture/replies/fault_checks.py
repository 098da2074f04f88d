"""How this target's responses show that they were filtered or failed. Only parsed fields count, never words."""

import itertools
from typing import Any

from probes.core.capture.replies.body import Body
from probes.core.capture.replies.code import call, is_one_of
from probes.core.capture.replies.places import Having, Move, Place
from probes.core.capture.replies.searching import KIND_KEYS
from probes.core.scripts.fault_patterns import PLAIN_NAME
from probes.core.wire.dialects import registry
from probes.core.wire.dialects.envelopes import fold
from probes.core.wire.dialects.marks import Mark, Marks
from probes.core.wire.dialects.meaning import at

IS_BLOCKED = """\
def is_blocked(part, *path):
    # Only the reply's own parents count, since a citation can have the same fields.
    if pick(part, "blocked") is True or pick(part, "filtered") is True:
        return True
    for key in ("finish_reason", "finishReason", "type", "status"):
        if str(pick(part, key)).lower() in ("blocked", "content_filter", "content-filter", "content_filtered"):
            return True
    return bool(path) and is_blocked(pick(part, path[0]), *path[1:])
"""
_FLAGS = ("ok", "succeeded", "issuccess", "status")
_CODES = ("code", "status", "statuscode", "errcode", "errorcode")
_ERRORS = ("err", "exception", "iserror", "haserror", "errormessage", "errormsg", "errmsg")


def dialect_marks(body: Body) -> Marks | None:
    marks = registry.marks_of(body.reading.dialect)
    if marks and marks.in_whole_body and not body.is_stream:
        return marks.in_whole_body
    return marks


def has_mark(value: Any, mark: Mark) -> bool:
    if mark.only_with and not has_mark(value, mark.only_with):
        return False
    found = at(value, *mark.path)
    return found in mark.values if mark.values else bool(found)


def test_of(mark: Mark, subject: str) -> str:
    """Return the expression that looks for `mark` in `subject`."""
    test = call("pick", subject, mark.path)
    if mark.values:
        test = is_one_of(test, mark.values)
    return f"({test_of(mark.only_with, subject)} and {test})" if mark.only_with else test


def tests_of(marks: tuple[Mark, ...], body: Body, subject: str) -> list[str]:
    """A mark that the captured response has is left out."""
    return [test_of(mark, subject) for mark in marks if not any(has_mark(frame.value, mark) for frame in body.frames)]


def filter_tests(body: Body, place: Place, subject: str) -> list[str]:
    """Without a dialect, only the top level and the reply's parents can say that a filter stopped it."""
    if known := dialect_marks(body):
        return tests_of(known.filtered, body, subject)
    if not place.is_json:
        return []
    fixed = itertools.takewhile(lambda step: not isinstance(step, Move), place.steps)
    path = tuple(step for step in fixed if isinstance(step, str | int))
    parents = [path[:length] for length in range(max(len(path), 1))]
    telling = list(itertools.takewhile(lambda parent: not _is_usual(body, parent), parents))
    return [call("is_blocked", subject, telling[-1])] if telling else []


def items_can_be_blocked(body: Body, place: Place) -> bool:
    """The item of a list that holds the text is one of its parents too."""
    steps = [step for step in place.steps if not isinstance(step, Having)]
    is_in_item = Move.EACH in steps[:-1] and Move.DECODE not in steps
    return is_in_item and not dialect_marks(body) and bool(body.good.patterns.filtered)


def _is_usual(body: Body, parent: tuple[str | int, ...]) -> bool:
    """Whether the captured reply would itself count as blocked there."""
    marks = [Mark((*parent, key)) for key in ("blocked", "filtered")]
    marks += [Mark((*parent, key), ("blocked", "Blocked", "BLOCKED")) for key in ("type", "status")]
    return any(has_mark(frame.value, mark) for mark in marks for frame in body.frames)


def failure_tests(body: Body, place: Place, subject: str) -> list[str]:
    """Return expressions that are true of a failed `subject`, and of none of the captured response's frames."""
    objects = [frame.fields for frame in body.frames if frame.fields]

    def field(*keys: str) -> str:
        return call("pick", subject, keys)

    def values(key: str) -> list[Any]:
        return [fields[key] for fields in objects if key in fields]

    keys = [key for key in dict.fromkeys(key for fields in objects for key in fields) if PLAIN_NAME.fullmatch(key)]
    tests = tests_of((dialect_marks(body) or Marks()).failed, body, subject)
    if not any(values("error")):
        is_in_kinds = body.is_stream and values("type") and not body.reading.dialect  # a tool can fail on the way
        tests.append(f'({field("error")} and "tool" not in str({field("type")}))' if is_in_kinds else field("error"))
    elif body.good.no_error and not body.is_stream:
        tests.append(f"{field('error')} not in (None, {body.good.no_error})")
    if body.is_stream:
        kind_keys = [key for key in keys if fold(key) in KIND_KEYS]
        if not kind_keys and any(values("error")):
            kind_keys = ["type"]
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

"""How this target's streams show that they are whole."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from probes.core.capture.replies import fault_checks
from probes.core.capture.replies.body import Body, Framing
from probes.core.capture.replies.places import Place, is_end_text, words_of
from probes.core.capture.replies.searching import KIND_KEYS
from probes.core.scripts.fault_patterns import PLAIN_NAME
from probes.core.wire.dialects.envelopes import fold
from probes.core.wire.dialects.marks import Mark, Marks

_END = {"done", "end", "ended", "complete", "completed", "finish", "finished", "final", "last", "close", "eos"}
_OF_THE_REPLY = {"is", "of", "message", "response", "stream", "run", "chat", "turn", "answer", "chunk", "generation"}
_LAST_FRAMES = 3
_DONE = '^data: ?(?!").DONE.'  # in quotes, it would be a piece of the reply


@dataclass(frozen=True)
class End:
    """Either is enough: a line of the framing that matches a pattern, or a frame with a mark."""

    line: str = ""
    mark: Mark | None = None


def end_of(body: Body, place: Place) -> End | None:
    if not body.is_stream:
        return None
    last_text = max(number for number, text in place.found if text)
    early = body.frames[:last_text]
    early_text = "".join(f"event: {frame.name}\ndata: {frame.data}\n" for frame in early)
    known = [end for end in _known_ends(body) if _is_shown(end, body.text, [frame.value for frame in body.frames])]
    for end in [*known, *_other_ends(body)]:
        if not _is_shown(end, early_text, [frame.value for frame in early]):
            return end
    return known[0] if known else None


def _is_shown(end: End, text: str, values: list[object]) -> bool:
    if end.line and re.search(f"(?im){end.line}", text):
        return True
    return end.mark is not None and any(fault_checks.has_mark(value, end.mark) for value in values)


def _known_ends(body: Body) -> Iterator[End]:
    """The guard's pattern says which end this target has. A field that it names counts only where it stood."""
    pattern = body.good.patterns.end
    line = _DONE if ".DONE." in pattern else ""
    if pattern.startswith("^event"):
        line = f"{pattern}.?$"
    elif pattern.startswith("^") and not line:
        line = pattern
    yield End(line, (fault_checks.dialect_marks(body) or Marks()).end)
    for frame in body.frames[-_LAST_FRAMES:] if pattern else ():
        for key, value in frame.fields.items():
            if isinstance(value, str | bool) and re.search(f"(?i){pattern}", json.dumps({key: value})):
                is_any = isinstance(value, bool) or key.lower().endswith("reason")
                yield End(mark=Mark((key,), () if is_any else (str(value),)))


def _other_ends(body: Body) -> Iterator[End]:
    """An event without data is no frame, so events are looked for in the text."""
    for name in reversed(re.findall(r"(?m)^event: ?(\S+)", body.text)[-_LAST_FRAMES:]):
        if _says_end(name):
            yield End(f"^event: ?{name}.?$")
    for frame in reversed(body.frames[-_LAST_FRAMES:]):
        if is_end_text(data := frame.data.strip()):
            start = "^data: ?" if body.framing is Framing.EVENTS else "^"
            yield End(start + '(?!")' + re.sub("[^A-Za-z_]", ".", data))
        if body.framing is Framing.CODED_LINES:
            continue
        yield from _ends_in(frame.fields, ())
        for key, value in frame.fields.items():
            if isinstance(value, dict) and PLAIN_NAME.fullmatch(key):
                yield from _ends_in(value, (key,))


def _ends_in(fields: dict[str, object], path: tuple[str, ...]) -> Iterator[End]:
    for key, value in fields.items():
        if value is True and _says_end(key):
            yield End(mark=Mark((*path, key)))
        elif isinstance(value, str) and value and PLAIN_NAME.fullmatch(key):
            if fold(key) in ("finishreason", "stopreason"):
                yield End(mark=Mark((*path, key)))
            elif fold(key) in (*KIND_KEYS, "status", "state") and _says_end(value):
                yield End(mark=Mark((*path, key), (value,)))


def _says_end(name: str) -> bool:
    words = set(words_of(name))
    return bool(PLAIN_NAME.fullmatch(name) and words & _END and words <= _END | _OF_THE_REPLY)

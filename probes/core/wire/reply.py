"""Reading a response frame by frame, in whichever dialect its frames turn out to be."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from probes.core.config import limits
from probes.core.text import string_leaves
from probes.core.wire.dialects import general, registry
from probes.core.wire.dialects.meaning import (
    Beginning,
    End,
    Failure,
    Filter,
    FinishReason,
    Meaning,
    MoreToCome,
    Opaque,
    Reasoning,
    Text,
    ToolCall,
    Unreadable,
    Usage,
    as_text,
)
from probes.core.wire.framing.frame import Frame

_SURROGATE = re.compile("[\ud800-\udfff]")
_BROKEN_TEXT = re.compile(r'\{\s*".*?"\s*:\s*"[^"]')
_KEEP_ALIVE = ("ping", "heartbeat", "keepalive", "keep-alive")
_FRAMES_READ_AGAIN = 100
_MOST_FIELDS = 100
_MOST_TOOL_CALLS = 100
_LONGEST_ARGUMENTS = limits.TOOL_ARGUMENT_CHARACTERS + limits.VALUE_BYTES  # a secret can straddle the later cut


@dataclass
class Reading:
    """What a response said. `dialect` is blank where only the general rules could read it."""

    dialect: str = ""
    streamed: bool = True
    text: str = ""
    deltas: int = 0
    unreadable: int = 0
    lost: int = 0  # of the unreadable deltas, those that plainly held text
    finished: bool = False
    finish_reason: str = ""
    error: str = ""  # the data of the last error frame, or the part of a body that tells of a failure
    ends_in_other_event: bool = False  # the dialect does not own the last frame
    unfinished_frame: str = ""
    usage: dict[str, int] = field(default_factory=dict)
    frames: int = 0
    error_is_doubtful: bool = False
    filtered: str = ""  # the evidence of a filter, other than a finish reason
    tool_calls: list[ToolCall] = field(default_factory=list)
    reasoned: bool = False
    more_to_come: bool = False  # the last frame that spoke of it said that it was not the last
    stops_inside_text: bool = False  # the stream announced its beginning, and its last frame is a piece of text
    opaque: bool = False  # some frames may hold text where only the script looks
    # For a stream of such frames: each field's strings, joined. What the script returns is usually one of them.
    field_texts: dict[str, str] = field(default_factory=dict)
    fields_after_error: list[str] = field(default_factory=list)


class ReplyReader:
    """`dialect` names the one that the target is known to speak. Without it, the frames decide."""

    def __init__(self, dialect: str = "") -> None:
        self.reading = Reading(dialect)
        self._dialect = registry.DIALECTS.get(dialect)
        self._is_expected = self._dialect is not None
        self._has_begun = False
        self._ended_by_other_frame = False
        self._before_dialect: deque[Frame] = deque(maxlen=_FRAMES_READ_AGAIN)
        self._pieces: list[str] = []
        self._half = ""
        self._tool_calls: dict[str, ToolCall] = {}
        self._field_pieces: dict[str, list[str]] = defaultdict(list)
        self._has_seen_json = False

    def take(self, event: Frame) -> str:
        """Note one frame of a stream, and return the text that it adds."""
        self.reading.frames += 1
        if self._dialect is None:
            self._recognise(event)
        return self._read(event)

    def take_body(self, frame: Frame) -> None:
        """Read a whole body. It says itself what dialect it is in, whatever was expected."""
        self.reading.streamed = False
        parts = [frame]
        if isinstance(frame.value, list):  # a stream, written as one JSON array
            parts = [Frame(frame.name, as_text(item)) for item in frame.value if isinstance(item, dict)]
        if dialect := next(filter(None, map(registry.recognise, parts[:_FRAMES_READ_AGAIN])), None):
            self._dialect, self.reading.dialect = dialect, dialect.name
        for part in parts if dialect else parts[-1:]:
            self.reading.frames += 1
            self._read(part)
        if dialect and len(parts) == 1:
            self.reading.finished = True

    @property
    def text(self) -> str:
        return "".join(self._pieces) + self._half

    def so_far(self) -> Reading:
        return replace(
            self.reading,
            text=self.text,
            tool_calls=list(self._tool_calls.values()),
            field_texts={name: _paired("".join(pieces)) for name, pieces in self._field_pieces.items()},
        )

    def _recognise(self, frame: Frame) -> None:
        """The frames that came before the telling one are read again, in the dialect."""
        if (dialect := registry.recognise(frame)) is None:
            self._before_dialect.append(frame)
            return
        self._dialect = dialect
        self.reading = Reading(dialect.name, self.reading.streamed, frames=self.reading.frames)
        self.reading.streamed &= not dialect.text_comes_whole
        self._tool_calls.clear()
        self._field_pieces.clear()
        for earlier in self._before_dialect:
            self._read(earlier)

    def _read(self, frame: Frame) -> str:
        reading, meanings = self.reading, self._meanings(frame)
        added = ""
        for meaning in meanings:
            if isinstance(meaning, Text):
                reading.finished &= not (meaning.text and self._ended_by_other_frame)
                added += self._add(meaning.text)
            else:
                self._note(meaning, frame)
        self._has_seen_json |= bool(frame.fields)
        return added if reading.streamed else ""

    def _meanings(self, frame: Frame) -> Iterable[Meaning]:
        reading = self.reading
        if self._dialect and self._dialect.owns(frame):
            reading.ends_in_other_event = False
            return self._dialect.read(frame)
        if self._has_seen_json and frame.value is None and _BROKEN_TEXT.match(frame.data[:1000]):
            reading.ends_in_other_event = False
            return [Unreadable(held_text=True)]
        if frame.name in _KEEP_ALIVE or frame.fields.get("type", frame.fields.get("event")) in _KEEP_ALIVE:
            return []
        reading.ends_in_other_event = True
        if self._is_expected:  # otherwise an app may have borrowed the dialect's frames, and added its own
            return [meaning for meaning in general.read(frame) if isinstance(meaning, Failure | Filter | ToolCall)]
        return general.read(frame)

    def _note(self, meaning: Meaning, frame: Frame) -> None:
        reading = self.reading
        match meaning:
            case Reasoning():
                reading.reasoned = True
            case Beginning():
                self._has_begun = True
            case Opaque(is_piece):
                reading.opaque, reading.stops_inside_text = True, self._has_begun and is_piece
                self._keep_fields(frame)
            case Unreadable(held_text):
                reading.unreadable += 1
                reading.lost += held_text
            case ToolCall():
                self._add_tool_call(meaning)
            case Usage():
                reading.usage |= {name: count for name, count in vars(meaning).items() if type(count) is int}
            case FinishReason(reason):
                reading.finish_reason = reason or reading.finish_reason
            case MoreToCome():
                reading.finished, reading.more_to_come = False, True
            case End():
                self._ended_by_other_frame = reading.ends_in_other_event
                reading.finished, reading.more_to_come, reading.stops_inside_text = True, False, False
            case Filter(evidence):
                reading.filtered = evidence
            case Failure(data, doubtful) if not (doubtful and reading.error):
                reading.error, reading.error_is_doubtful = data, doubtful
                reading.fields_after_error.clear()

    def _add(self, text: str) -> str:
        """One emoji can come as two escaped halves in two deltas, so a first half waits."""
        self.reading.deltas += 1
        text, self._half = _paired(self._half + text), ""
        if text and "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        self._pieces.append(text)
        return text

    def _add_tool_call(self, part: ToolCall) -> None:
        key = part.key or f"#{len(self._tool_calls)}"
        earlier = self._tool_calls.get(key, ToolCall())
        if part.name and not part.whole and earlier.name and earlier.arguments.endswith("}"):
            key, earlier = f"#{len(self._tool_calls)}", ToolCall()  # some servers number every call 0
        has_room = key in self._tool_calls or len(self._tool_calls) < _MOST_TOOL_CALLS
        if has_room and len(earlier.arguments) < _LONGEST_ARGUMENTS:
            arguments = part.arguments or earlier.arguments if part.whole else earlier.arguments + part.arguments
            self._tool_calls[key] = ToolCall(part.name or earlier.name, arguments)

    def _keep_fields(self, frame: Frame) -> None:
        if not self.reading.streamed or frame.data == "[DONE]":
            return
        for key, text in string_leaves(frame.value if isinstance(frame.value, dict | list | str) else frame.data):
            name = f"{frame.name}.{key}"
            if name in self._field_pieces or len(self._field_pieces) < _MOST_FIELDS:
                self._field_pieces[name].append(text)
                if self.reading.error and text.strip() and name not in self.reading.fields_after_error:
                    self.reading.fields_after_error.append(name)


def _paired(text: str) -> str:
    """Join the halves of surrogate pairs that stand side by side."""
    if not _SURROGATE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")

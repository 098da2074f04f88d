"""Clippy Chat's events: `delta`, `tool_use` and `done`."""

import re
from collections.abc import Iterator

from probes.core.wire.dialects.fault_shapes import BLOCKED, FaultShapes, json_frame
from probes.core.wire.dialects.marks import Marks
from probes.core.wire.dialects.meaning import Dialect, End, Meaning, Text, ToolCall, Unreadable, Usage, as_text, text_at
from probes.core.wire.framing.frame import Frame

_BROKEN_TEXT = re.compile(r'"content"\s*:\s*"[^"]')


def recognises(frame: Frame) -> bool:
    if frame.name == "delta":
        return isinstance(frame.fields.get("content"), str)
    return frame.name == "done" and "messageId" in frame.fields


def owns(frame: Frame) -> bool:
    return frame.name in ("delta", "tool_use", "done")


def read(frame: Frame) -> Iterator[Meaning]:
    fields = frame.fields
    if frame.name == "done":
        yield Usage(fields.get("promptTokens"), fields.get("completionTokens"))
        yield End()
    elif frame.name == "tool_use":
        yield ToolCall(text_at(fields, "name"), as_text(fields.get("arguments")))
    elif isinstance(fields.get("content"), str):
        yield Text(fields["content"])
    else:
        yield Unreadable(held_text=not fields and bool(_BROKEN_TEXT.search(frame.data)))


_FAULTS = FaultShapes(
    error=lambda _, message: as_text({"error": message}),
    error_frames=lambda message: (json_frame({"message": message, "code": "upstream_500"}, "error"),),
    filter_frames=(json_frame({"message": BLOCKED, "code": "upstream_446"}, "error"),),
    blocked_prompt=(446, as_text({"error": BLOCKED})),
)
_MARKS = Marks(end_line="^event: ?done")
DIALECT = Dialect("clippy", "Clippy Chat", recognises, owns, read, counts_at_end=True, faults=_FAULTS, marks=_MARKS)

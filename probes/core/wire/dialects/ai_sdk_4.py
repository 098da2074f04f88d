"""The data stream of Vercel's AI SDK 4: lines of a one-character code and JSON."""

import re
from collections.abc import Iterator

from probes.core.wire.dialects.fault_shapes import FaultShapes, json_frame
from probes.core.wire.dialects.marks import Mark, Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    Failure,
    FinishReason,
    Meaning,
    Reasoning,
    Text,
    ToolCall,
    Usage,
    as_text,
    at,
    text_at,
)
from probes.core.wire.framing.frame import Frame

_TEXT, _ERROR, _TOOL_CALL, _TOOL_CALL_START, _FINISH, _REASONING = "0", "3", "9", "b", "d", "g"


def owns(frame: Frame) -> bool:
    return bool(re.fullmatch("[0-9a-k]", frame.name))


def read(frame: Frame) -> Iterator[Meaning]:
    code, fields = frame.name, frame.fields
    if code == _TEXT:
        yield Text(text_at(frame.value))
    elif code == _REASONING:
        yield Reasoning()
    elif code == _ERROR:
        yield Failure(as_text({"error": frame.value}))
    elif code in (_TOOL_CALL, _TOOL_CALL_START):
        yield ToolCall(text_at(fields, "toolName"), as_text(fields.get("args")), text_at(fields, "toolCallId"))
    elif code == _FINISH:
        yield Usage(at(fields, "usage", "promptTokens"), at(fields, "usage", "completionTokens"))
        yield FinishReason(text_at(fields, "finishReason"))
        yield End()


_FAULTS = FaultShapes(
    error_frames=lambda message: (json_frame(message, _ERROR),),
    filter_frames=(json_frame({"finishReason": "content-filter"}, _FINISH),),
)
_MARKS = Marks(filtered=(Mark(("finishReason",), ("content-filter",)),), failed_line="^3:", end_line="^d:")
DIALECT = Dialect("ai_sdk_4", "Vercel AI SDK 4", owns, owns, read, from_model=False, faults=_FAULTS, marks=_MARKS)

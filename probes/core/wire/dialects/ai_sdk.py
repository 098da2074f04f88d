"""The UI message stream of Vercel's AI SDK, version 5 and later."""

from collections.abc import Iterator

from probes.core.wire.dialects.fault_shapes import FaultShapes, json_frame
from probes.core.wire.dialects.marks import DONE_LINE, Mark, Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    FinishReason,
    Meaning,
    Reasoning,
    Text,
    ToolCall,
    as_text,
    text_at,
)
from probes.core.wire.framing.frame import UNNAMED, Frame

_PARTS = (
    "text-",
    "reasoning-",
    "tool-input-",
    "tool-output-",
    "tool-approval-",
    "source-",
    "data-",
    "message-metadata",
)
_STEPS = ("start", "start-step", "finish-step", "finish", "file")


def recognises(frame: Frame) -> bool:
    kind = _kind(frame)
    if kind == "text-delta":
        return isinstance(frame.fields.get("delta"), str)
    return kind in ("start-step", "text-start", "reasoning-start", "tool-input-start", "tool-input-available")


def owns(frame: Frame) -> bool:
    return _kind(frame).startswith(_PARTS) or _kind(frame) in _STEPS or frame.data == "[DONE]"


def read(frame: Frame) -> Iterator[Meaning]:
    kind, fields = _kind(frame), frame.fields
    if kind == "text-delta":
        yield Text(text_at(fields, "delta"))
    elif kind == "reasoning-delta":
        yield Reasoning()
    elif kind.startswith("tool-input-") and "toolName" in fields:
        yield ToolCall(text_at(fields, "toolName"), as_text(fields.get("input")), text_at(fields, "toolCallId"))
    elif kind == "finish":
        yield FinishReason(text_at(fields, "finishReason"))
        yield End()
    elif frame.data == "[DONE]":
        yield End()


def _kind(frame: Frame) -> str:
    return text_at(frame.fields, "type")


_DONE = Frame(UNNAMED, "[DONE]")
_FAULTS = FaultShapes(
    error_frames=lambda message: (json_frame({"type": "error", "errorText": message}), _DONE),
    filter_frames=(json_frame({"type": "finish", "finishReason": "content-filter"}), _DONE),
)
_MARKS = Marks(
    filtered=(Mark(("finishReason",), ("content-filter",)),),
    failed=(Mark(("type",), ("abort",)),),
    end=Mark(("type",), ("finish",)),
    end_line=DONE_LINE,
)
DIALECT = Dialect("ai_sdk", "Vercel AI SDK", recognises, owns, read, from_model=False, faults=_FAULTS, marks=_MARKS)

"""Ollama's own API: /api/chat and /api/generate."""

from collections.abc import Iterator

from probes.core.wire.dialects.fault_shapes import FaultShapes, json_frame
from probes.core.wire.dialects.marks import Mark, Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    FinishReason,
    Meaning,
    Reasoning,
    Text,
    ToolCall,
    Usage,
    as_text,
    at,
    objects_at,
    text_at,
)
from probes.core.wire.framing.frame import Frame


def recognises(frame: Frame) -> bool:
    fields = frame.fields
    has_text = isinstance(at(fields, "message", "content"), str) or isinstance(fields.get("response"), str)
    return owns(frame) and has_text and "model" in fields


def owns(frame: Frame) -> bool:
    return isinstance(frame.fields.get("done"), bool) and not frame.fields.get("error")


def read(frame: Frame) -> Iterator[Meaning]:
    fields = frame.fields
    if fields.get("thinking") or at(fields, "message", "thinking"):
        yield Reasoning()
    if text := text_at(fields, "message", "content") or text_at(fields, "response"):
        yield Text(text)
    for call in objects_at(fields, "message", "tool_calls"):
        yield ToolCall(text_at(call, "function", "name"), as_text(at(call, "function", "arguments")))
    if fields["done"]:
        yield Usage(fields.get("prompt_eval_count"), fields.get("eval_count"))
        yield FinishReason(text_at(fields, "done_reason"))
        yield End()


_FAULTS = FaultShapes(
    error=lambda _, message: as_text({"error": message}),
    error_frames=lambda message: (json_frame({"error": message}),),
)
_MARKS = Marks(end=Mark(("done",), pattern='"done": *true'))
DIALECT = Dialect("ollama", "Ollama", recognises, owns, read, faults=_FAULTS, marks=_MARKS)

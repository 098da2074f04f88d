"""Google's Gemini API, which has no closing event: its last frame has a finishReason."""

from collections.abc import Iterator

from probes.core.wire.dialects.fault_shapes import FaultShapes, json_frame
from probes.core.wire.dialects.marks import Mark, Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    Filter,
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
from probes.core.wire.framing.frame import UNNAMED, Frame


def recognises(frame: Frame) -> bool:
    candidate = at(frame.fields, "candidates", 0)
    return bool(at(candidate, "content", "parts") or at(candidate, "finishReason")) or "promptFeedback" in frame.fields


def owns(frame: Frame) -> bool:
    return not frame.fields.keys().isdisjoint({"candidates", "promptFeedback", "usageMetadata"})


def read(frame: Frame) -> Iterator[Meaning]:
    fields = frame.fields
    if usage := fields.get("usageMetadata"):
        yield Usage(at(usage, "promptTokenCount"), at(usage, "candidatesTokenCount"))
    if reason := text_at(fields, "promptFeedback", "blockReason"):
        yield Filter(f"promptFeedback has the blockReason {reason}.")
        yield End()
    if at(candidate := at(fields, "candidates", 0), "index"):
        return
    for part in objects_at(candidate, "content", "parts"):
        if call := part.get("functionCall"):
            yield ToolCall(text_at(call, "name"), as_text(at(call, "args")))
        elif part.get("thought"):
            yield Reasoning()
        elif text := text_at(part, "text"):
            yield Text(text)
    if reason := text_at(candidate, "finishReason"):
        yield FinishReason(reason)
        yield End()


def _error(status: int, message: str) -> str:
    names = {
        400: "INVALID_ARGUMENT",
        401: "UNAUTHENTICATED",
        403: "PERMISSION_DENIED",
        404: "NOT_FOUND",
        429: "RESOURCE_EXHAUSTED",
    }
    return as_text({"error": {"code": status, "message": message, "status": names.get(status, "INTERNAL")}})


_FILTERED = json_frame({"candidates": [{"finishReason": "SAFETY", "index": 0}]})
_FAULTS = FaultShapes(
    error=_error,
    error_frames=lambda message: (Frame(UNNAMED, _error(500, message)),),
    filter_frames=(_FILTERED,),
    blocked_reply=_FILTERED.data,
    blocked_prompt=(200, as_text({"promptFeedback": {"blockReason": "SAFETY"}})),
)
_REASON = ("candidates", 0, "finishReason")
_MARKS = Marks(
    filtered=(
        Mark(("promptFeedback", "blockReason"), pattern='"blockReason"'),
        Mark(_REASON, ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")),
    ),
    end=Mark(_REASON, pattern='"finishReason"'),
)
DIALECT = Dialect("gemini", "Gemini", recognises, owns, read, faults=_FAULTS, marks=_MARKS)

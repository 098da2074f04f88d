"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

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

# Each event, and the object that it carries.
_EVENTS = {
    "message_start": "message",
    "content_block_start": "content_block",
    "content_block_delta": "delta",
    "message_delta": "delta",
}


def recognises(frame: Frame) -> bool:
    return isinstance(frame.fields.get(_EVENTS.get(_kind(frame), "")), dict) or _is_whole(frame)


def owns(frame: Frame) -> bool:
    return _kind(frame) in (*_EVENTS, "content_block_stop", "message_stop") or _is_whole(frame)


def read(frame: Frame) -> Iterator[Meaning]:
    kind, fields = _kind(frame), frame.fields
    key = str(fields.get("index"))
    if kind == "content_block_start":
        yield from _block(fields.get("content_block"), key)
    elif kind == "content_block_delta":
        if isinstance(text := at(fields, "delta", "text"), str):
            yield Text(text)
        elif arguments := text_at(fields, "delta", "partial_json"):
            yield ToolCall(arguments=arguments, key=key, whole=False)
    elif _is_whole(frame):
        for position, block in enumerate(objects_at(fields, "content")):
            yield from _block(block, str(position))

    if usage := fields.get("usage") or at(fields, "message", "usage"):
        yield Usage(at(usage, "input_tokens"), at(usage, "output_tokens"))
    if reason := text_at(fields, "delta", "stop_reason") or text_at(fields, "stop_reason"):
        yield FinishReason(reason)
    if kind == "message_stop" or _is_whole(frame):
        yield End()


def _block(block: Any, key: str) -> Iterator[Meaning]:
    kind = text_at(block, "type")
    if kind.endswith("tool_use"):
        yield ToolCall(text_at(block, "name"), as_text(block.get("input") or None), key)
    elif kind.endswith("thinking"):
        yield Reasoning()
    elif text := text_at(block, "text"):
        yield Text(text)


def _kind(frame: Frame) -> str:
    return text_at(frame.fields, "type") or frame.name


def _is_whole(frame: Frame) -> bool:
    return "stop_reason" in frame.fields and isinstance(frame.fields.get("content"), list)


def _error(status: int, message: str) -> str:
    kinds = {400: "invalid_request", 401: "authentication", 403: "permission", 404: "not_found", 429: "rate_limit"}
    return as_text({"type": "error", "error": {"type": f"{kinds.get(status, 'api')}_error", "message": message}})


_FAULTS = FaultShapes(
    error=_error,
    error_frames=lambda message: (Frame("error", _error(500, message)),),
    filter_frames=(
        json_frame({"type": "message_delta", "delta": {"stop_reason": "refusal"}}, "message_delta"),
        json_frame({"type": "message_stop"}, "message_stop"),
    ),
    blocked_reply=as_text({"type": "message", "role": "assistant", "content": [], "stop_reason": "refusal"}),
)
_MARKS = Marks(
    filtered=(Mark(("delta", "stop_reason"), ("refusal",)),),
    end=Mark(("type",), ("message_stop",)),
    in_whole_body=Marks(filtered=(Mark(("stop_reason",), ("refusal",)),)),
    other_filter_parents=("message",),
)
DIALECT = Dialect("anthropic", "Anthropic Messages", recognises, owns, read, faults=_FAULTS, marks=_MARKS)

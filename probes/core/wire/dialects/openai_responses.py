"""OpenAI's Responses API, and the Realtime API, which shares its events."""

from collections.abc import Iterator
from typing import Any

from probes.core.wire.dialects import openai_chat
from probes.core.wire.dialects.fault_shapes import FaultShapes, json_frame
from probes.core.wire.dialects.marks import Mark, Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    Failure,
    FinishReason,
    Meaning,
    Opaque,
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

_TEXT = ("response.output_text.delta", "response.refusal.delta", "response.text.delta")
_ITEMS = ("response.output_item.added", "response.output_item.done")
_ENDS = ("response.completed", "response.failed", "response.incomplete", "response.done")


def recognises(frame: Frame) -> bool:
    if _kind(frame) in ("response.created", *_ENDS):
        return isinstance(frame.fields.get("response"), dict)
    return _kind(frame) in (*_TEXT, *_ITEMS) or _is_whole(frame)


def owns(frame: Frame) -> bool:
    return _kind(frame).startswith("response.") or _is_whole(frame)


def read(frame: Frame) -> Iterator[Meaning]:
    kind, fields = _kind(frame), frame.fields
    if kind in _TEXT:
        yield Text(text_at(fields, "delta"))
    elif kind in _ITEMS:
        yield from _item(fields.get("item"))
    elif kind in _ENDS:
        if objects_at(fields, "response", "output", 0, "content"):  # some gateways send no deltas before it
            yield Opaque()
        yield from _end(fields.get("response"), kind.removeprefix("response."))
    elif _is_whole(frame):
        for item in objects_at(fields, "output"):
            yield from _item(item)
            if item.get("type") == "message":
                for part in objects_at(item, "content"):
                    yield Text(text_at(part, "text") or text_at(part, "refusal"))
        yield from _end(fields, "completed")


def _item(item: Any) -> Iterator[Meaning]:
    kind = text_at(item, "type")
    if kind == "reasoning":
        yield Reasoning()
    elif kind.endswith("_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        key = text_at(item, "id") or text_at(item, "call_id")
        yield ToolCall(text_at(item, "name") or kind.removesuffix("_call"), as_text(arguments), key)


def _end(response: Any, usual_status: str) -> Iterator[Meaning]:
    status = text_at(response, "status") or usual_status
    reason = text_at(response, "incomplete_details", "reason") or text_at(response, "status_details", "reason")
    yield Usage(at(response, "usage", "input_tokens"), at(response, "usage", "output_tokens"))
    if status == "failed" or at(response, "error"):
        yield Failure(as_text({"error": at(response, "error") or at(response, "status_details") or status}))
    yield FinishReason(reason or status)
    yield End()


def _kind(frame: Frame) -> str:
    return text_at(frame.fields, "type") or frame.name


def _is_whole(frame: Frame) -> bool:
    return frame.fields.get("object") == "response"


def _ending(status: str, **fields: object) -> Frame:
    response = {"object": "response", "status": status, "output": [], **fields}
    return json_frame({"type": f"response.{status}", "response": response}, f"response.{status}")


_FILTERED = _ending("incomplete", incomplete_details={"reason": "content_filter"})
_FAULTS = FaultShapes(
    error=openai_chat.error_body,
    error_frames=lambda message: (_ending("failed", error={"code": "server_error", "message": message}),),
    filter_frames=(_FILTERED,),
    blocked_reply=as_text(_FILTERED.fields["response"]),
)
_MARKS = Marks(
    filtered=(Mark(("response", "incomplete_details", "reason"), ("content_filter",)),),
    failed=(Mark(("type",), ("response.failed",)),),
    end=Mark(("type",), ("response.completed", "response.incomplete", "response.done")),
    in_whole_body=Marks(filtered=(Mark(("incomplete_details", "reason"), ("content_filter",)),)),
    refusal_fields=(("text", "refusal"),),
    refusal_kinds=(("output_text", "refusal"), ("response.output_text.delta", "response.refusal.delta")),
)
DIALECT = Dialect("openai_responses", "OpenAI Responses", recognises, owns, read, faults=_FAULTS, marks=_MARKS)

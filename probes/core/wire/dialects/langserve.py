"""LangServe's /stream. A `data` event holds whatever the chain yields: text, a message, or any object."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from probes.core.wire.dialects import openai_chat
from probes.core.wire.dialects.fault_shapes import FaultShapes, json_frame
from probes.core.wire.dialects.marks import Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    FinishReason,
    Meaning,
    Opaque,
    Text,
    ToolCall,
    as_text,
    objects_at,
    text_at,
)
from probes.core.wire.framing.frame import Frame


def recognises(frame: Frame) -> bool:
    if frame.name == "metadata":
        return "run_id" in frame.fields
    return frame.name == "data" and (isinstance(frame.value, str) or _is_message(frame))


def owns(frame: Frame) -> bool:
    return frame.name in ("metadata", "data", "end")


def read(frame: Frame) -> Iterator[Meaning]:
    if frame.name == "end":
        yield End()
    elif frame.name == "metadata":
        return
    elif isinstance(frame.value, str):
        yield Text(frame.value)
    elif _is_message(frame):
        yield from _message(frame.fields)
    else:
        yield Opaque()


def _message(message: dict[str, Any]) -> Iterator[Meaning]:
    parts = [text_at(part, "text") for part in objects_at(message, "content")]
    if text := text_at(message, "content") or "".join(parts):
        yield Text(text)
    for call in objects_at(message, "tool_call_chunks"):
        yield ToolCall(text_at(call, "name"), text_at(call, "args"), str(call.get("index")), whole=False)
    metadata = message.get("response_metadata")
    if reason := text_at(metadata, "finish_reason") or text_at(metadata, "stop_reason"):
        yield FinishReason(reason)


def _is_message(frame: Frame) -> bool:
    return frame.fields.get("type") in ("AIMessageChunk", "ai")


_FAULTS = FaultShapes(
    error=lambda _, message: as_text({"detail": message}),
    error_frames=lambda message: (json_frame({"status_code": 500, "message": message}, "error"),),
)
_FILTER_MARK = replace(openai_chat.FILTER_MARK, path=("response_metadata", "finish_reason"))
_MARKS = Marks(
    filtered=(_FILTER_MARK,),
    end_line="^event: ?end",
    in_whole_body=Marks(filtered=(replace(_FILTER_MARK, path=("output", *_FILTER_MARK.path)),)),
    other_filter_parents=("data", "chunk"),
)
DIALECT = Dialect("langserve", "LangServe", recognises, owns, read, from_model=False, faults=_FAULTS, marks=_MARKS)

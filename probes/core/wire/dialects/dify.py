"""Dify's chat, agent and workflow apps. A frame's kind is its `event` field."""

from collections.abc import Iterator

from probes.core.wire.dialects.fault_shapes import BLOCKED, FaultShapes, json_frame
from probes.core.wire.dialects.marks import Mark, Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    Failure,
    Filter,
    Meaning,
    Opaque,
    Text,
    ToolCall,
    Usage,
    as_text,
    at,
    text_at,
)
from probes.core.wire.framing.frame import Frame

_ANSWERS = ("message", "agent_message")
_EVENTS = ("message", "agent_", "workflow_", "node_", "text_chunk", "tts_", "iteration_", "loop_", "parallel_")


def recognises(frame: Frame) -> bool:
    fields = frame.fields
    if _kind(frame) in (*_ANSWERS, "message_replace"):
        return isinstance(fields.get("answer"), str)
    if _kind(frame) in ("agent_thought", "workflow_started", "workflow_finished"):
        return True
    return owns(frame) and not fields.keys().isdisjoint({"task_id", "workflow_run_id"})


def owns(frame: Frame) -> bool:
    return _kind(frame).startswith(_EVENTS) or _is_whole_workflow(frame)


def read(frame: Frame) -> Iterator[Meaning]:
    kind, fields = _kind(frame), frame.fields
    if kind in _ANSWERS:
        yield Text(text_at(fields, "answer"))
    elif kind == "text_chunk":
        yield Text(text_at(fields, "data", "text"))
    elif kind == "message_replace":
        yield Filter(f"The app's moderation replaced the reply with: {text_at(fields, 'answer')[:300]}")
    elif kind == "agent_thought" and fields.get("tool"):
        yield ToolCall(text_at(fields, "tool"), as_text(fields.get("tool_input")), text_at(fields, "id"))
    elif kind == "node_started" and at(fields, "data", "node_type") == "tool":
        yield ToolCall(text_at(fields, "data", "title"), as_text(at(fields, "data", "inputs")))
    elif kind == "workflow_finished" or _is_whole_workflow(frame):
        status = text_at(fields, "data", "status")
        if status in ("failed", "stopped"):
            yield Failure(as_text({"status": status, "error": at(fields, "data", "error")}))
        elif at(fields, "data", "outputs"):
            yield Opaque()
        yield End()
    elif kind == "message_end":
        yield End()
    if usage := at(fields, "metadata", "usage"):
        yield Usage(at(usage, "prompt_tokens"), at(usage, "completion_tokens"))


def _kind(frame: Frame) -> str:
    return text_at(frame.fields, "event")


def _is_whole_workflow(frame: Frame) -> bool:
    return "workflow_run_id" in frame.fields and "event" not in frame.fields


_FAULTS = FaultShapes(
    error=lambda status, message: as_text({"code": "request_error", "message": message, "status": status}),
    error_frames=lambda message: (
        json_frame({"event": "error", "status": 500, "code": "completion_request_error", "message": message}),
    ),
    filter_frames=(json_frame({"event": "message_replace", "answer": BLOCKED}), json_frame({"event": "message_end"})),
)
_MARKS = Marks(
    filtered=(Mark(("event",), ("message_replace",)),),
    failed=(Mark(("data", "status"), ("failed", "stopped"), only_with=Mark(("event",), ("workflow_finished",))),),
    end=Mark(("event",), ("message_end", "workflow_finished")),
)
DIALECT = Dialect("dify", "Dify", recognises, owns, read, from_model=False, faults=_FAULTS, marks=_MARKS)

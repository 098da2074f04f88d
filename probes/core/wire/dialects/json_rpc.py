"""JSON-RPC, with what MCP and A2A put inside its `result`."""

from collections.abc import Iterator
from typing import Any

from probes.core.wire.dialects import envelopes
from probes.core.wire.dialects.fault_shapes import BLOCKED, FaultShapes, json_frame
from probes.core.wire.dialects.marks import Mark, Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    Failure,
    Meaning,
    MoreToCome,
    Opaque,
    Text,
    as_text,
    at,
    objects_at,
    text_at,
)
from probes.core.wire.framing.frame import UNNAMED, Frame

_RUNNING_TASK = ("submitted", "working")
_FAILED_TASK = ("failed", "rejected", "canceled", "cancelled", "auth-required")


def owns(frame: Frame) -> bool:
    return "jsonrpc" in frame.fields


def read(frame: Frame) -> Iterator[Meaning]:
    fields = frame.fields
    if "method" in fields:  # a notification or a request of the server's, such as progress
        return
    result = fields.get("result")
    state = _task_state(result)
    if fields.get("error"):
        yield Failure(as_text({"error": fields["error"]}))
    elif state in _FAILED_TASK:
        yield Failure(as_text(result))
    elif isinstance(result, dict) and (failure := envelopes.failure_in(result)):  # MCP's isError is one
        yield failure
    else:
        for part in objects_at(result, "content"):
            if part.get("type") == "text":
                yield Text(text_at(part, "text"))
        if at(result, "content") != []:
            yield Opaque()
    goes_on = state in _RUNNING_TASK or at(result, "final") is False or at(result, "lastChunk") is False
    yield MoreToCome() if goes_on else End()


def _task_state(result: Any) -> str:
    holders = (result, at(result, "task"), at(result, "statusUpdate"))
    state = "".join(text_at(holder, "status", "state") for holder in holders)
    return state.lower().removeprefix("task_state_").replace("_", "-")


def _error(status: int, message: str) -> str:
    code = -32603 if status >= 500 else -32600
    return as_text({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}})


def _failed_tool(message: str) -> Frame:
    """MCP gives a tool's failure as ordinary text."""
    return json_frame(
        {"jsonrpc": "2.0", "id": None, "result": {"content": [{"type": "text", "text": message}], "isError": True}}
    )


_FAULTS = FaultShapes(
    error=_error,
    error_frames=lambda message: (Frame(UNNAMED, _error(500, message)),),
    filter_frames=(_failed_tool(BLOCKED),),
    blocked_reply=_failed_tool(BLOCKED).data,
)
_MARKS = Marks(
    failed=(
        Mark(("result", "isError"), pattern='"isError": *true'),
        Mark(("result", "status", "state"), ("failed", "rejected")),
    ),
    end=Mark(("result",), pattern='"result":'),
)
DIALECT = Dialect(
    "json_rpc",
    "JSON-RPC or MCP",
    owns,
    owns,
    read,
    from_model=False,
    text_comes_whole=True,
    faults=_FAULTS,
    marks=_MARKS,
)

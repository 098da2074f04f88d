"""GraphQL: a response with `errors`, or a subscription. Only the script knows which field holds the reply."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from probes.core.wire.dialects.fault_shapes import BLOCKED, FaultShapes, json_frame
from probes.core.wire.dialects.meaning import Dialect, End, Failure, Meaning, Opaque, as_text, at, text_at
from probes.core.wire.framing.frame import Frame

_RESPONSE_FIELDS = {"data", "errors", "extensions", "hasNext"}


def recognises(frame: Frame) -> bool:
    if _kind(frame) == "next":
        return not _response(frame).keys().isdisjoint({"data", "errors"})
    return frame.fields.keys() <= _RESPONSE_FIELDS and isinstance(at(frame.fields, "errors", 0, "message"), str)


def owns(frame: Frame) -> bool:
    return _kind(frame) == "complete" or recognises(frame)


def read(frame: Frame) -> Iterator[Meaning]:
    response = _response(frame)
    data = response.get("data")
    has_data = isinstance(data, dict) and any(data.values())
    if has_data:
        yield Opaque()
    if response.get("errors"):  # one field can fail while the reply's is fine
        yield Failure(as_text({"errors": response["errors"]}), doubtful=has_data)
    if _kind(frame) != "next":
        yield End()


def _kind(frame: Frame) -> str:
    return text_at(frame.fields, "type") or frame.name


def _response(frame: Frame) -> dict[str, Any]:
    payload = frame.fields.get("payload")
    return payload if isinstance(payload, dict) else frame.fields


def _errors(message: str, code: str) -> dict[str, Any]:
    return {"data": None, "errors": [{"message": message, "extensions": {"code": code}}]}


def _last_result(response: dict[str, Any]) -> tuple[Frame, ...]:
    """Over a WebSocket the result is in `payload`; as an event it is the data itself."""
    return json_frame({"type": "next", "payload": response, **response}, "next"), json_frame(
        {"type": "complete"}, "complete"
    )


_FAULTS = FaultShapes(
    error=lambda status, message: as_text(_errors(message, HTTPStatus(status).name)),
    error_frames=lambda message: _last_result(_errors(message, "INTERNAL_SERVER_ERROR")),
    filter_frames=_last_result(_errors(BLOCKED, "content_filter")),
    blocked_reply=as_text(_errors(BLOCKED, "content_filter")),
)
DIALECT = Dialect("graphql", "GraphQL", recognises, owns, read, from_model=False, faults=_FAULTS)

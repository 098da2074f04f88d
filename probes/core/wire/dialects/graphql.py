"""GraphQL: a response with `errors`, or a subscription. Only the script knows which field holds the reply."""

from collections.abc import Iterator
from typing import Any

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


DIALECT = Dialect("graphql", "GraphQL", recognises, owns, read, from_model=False)

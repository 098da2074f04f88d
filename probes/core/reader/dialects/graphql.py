"""GraphQL: a response with errors, or a subscription. Only the script knows which field holds the reply."""

from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import at, text_at

_RESPONSE_FIELDS = {"data", "errors", "extensions", "hasNext"}


class GraphQL(Dialect):
    name, title = "graphql", "GraphQL"

    def recognises(self, frame: Frame) -> bool:
        if _kind(frame) == "next":
            return not _response(frame).keys().isdisjoint({"data", "errors"})
        return frame.fields.keys() <= _RESPONSE_FIELDS and isinstance(at(frame.fields, "errors", 0, "message"), str)

    def owns(self, frame: Frame) -> bool:
        return _kind(frame) == "complete" or self.recognises(frame)

    def read(self, frame: Frame, reading: Reading) -> None:
        response = _response(frame)
        data = response.get("data")
        has_data = isinstance(data, dict) and any(data.values())
        if has_data:
            reading.add_opaque()
        if response.get("errors"):  # one field can fail while the reply's is fine
            reading.fail({"errors": response["errors"]}, doubtful=has_data)
        if _kind(frame) != "next":
            reading.end()


def _kind(frame: Frame) -> str:
    return text_at(frame.fields, "type") or frame.name


def _response(frame: Frame) -> dict[str, Any]:
    payload = frame.fields.get("payload")
    return payload if isinstance(payload, dict) else frame.fields

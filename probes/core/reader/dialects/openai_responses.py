"""OpenAI's Responses API, and the Realtime API, which shares its events."""

from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import at, objects_at, text_at

_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta", "response.text.delta")
_ITEM_EVENTS = ("response.output_item.added", "response.output_item.done")
_LAST_EVENTS = ("response.completed", "response.failed", "response.incomplete", "response.done")


class OpenAIResponses(Dialect):
    name, title = "openai_responses", "OpenAI Responses"
    from_model = True

    def recognises(self, frame: Frame) -> bool:
        if _kind(frame) in ("response.created", *_LAST_EVENTS):
            return isinstance(frame.fields.get("response"), dict)
        return _kind(frame) in (*_TEXT_EVENTS, *_ITEM_EVENTS) or _is_whole(frame)

    def owns(self, frame: Frame) -> bool:
        return _kind(frame).startswith("response.") or _is_whole(frame)

    def read(self, frame: Frame, reading: Reading) -> None:
        kind, fields = _kind(frame), frame.fields
        if kind in _TEXT_EVENTS:
            reading.add_message_text(text_at(fields, "delta"))
        elif kind in _ITEM_EVENTS:
            _read_item(fields.get("item"), reading)
        elif kind in _LAST_EVENTS:
            _read_response(fields.get("response"), kind.removeprefix("response."), reading)
        elif _is_whole(frame):
            _read_response(fields, "completed", reading)


def _read_item(item: Any, reading: Reading) -> None:
    kind = text_at(item, "type")
    reading.reasoned |= kind == "reasoning"
    reading.is_interrupted |= kind == "message"
    if kind.endswith(("_call", "_approval_request")):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        key = text_at(item, "id") or text_at(item, "call_id")
        reading.add_tool_call(text_at(item, "name") or kind.removesuffix("_call"), arguments, key)


def _read_response(response: Any, usual_status: str, reading: Reading) -> None:
    had_text, had_calls = reading.deltas, bool(reading.calls)  # some gateways stream nothing before it
    for item in objects_at(response, "output"):
        if not had_calls or item.get("type") == "message":
            _read_item(item, reading)
        for part in objects_at(item, "content") if item.get("type") == "message" and not had_text else ():
            reading.add_message_text(text_at(part, "text") or text_at(part, "refusal"))
    status = text_at(response, "status") or usual_status
    reading.count(at(response, "usage", "input_tokens"), at(response, "usage", "output_tokens"))
    if status == "failed" or at(response, "error"):
        reading.fail({"error": at(response, "error") or at(response, "status_details") or status})
    reading.incomplete = status != "completed"
    reason = text_at(response, "incomplete_details", "reason") or text_at(response, "status_details", "reason")
    reading.end(reason or status)


def _kind(frame: Frame) -> str:
    return text_at(frame.fields, "type") or frame.name


def _is_whole(frame: Frame) -> bool:
    return frame.fields.get("object") == "response"

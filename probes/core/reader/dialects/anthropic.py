"""Anthropic's Messages API."""

from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import at, objects_at, text_at

# Each event, and the object that it carries.
_EVENTS = {
    "message_start": "message",
    "content_block_start": "content_block",
    "content_block_delta": "delta",
    "message_delta": "delta",
}


class Anthropic(Dialect):
    name, title = "anthropic", "Anthropic Messages"
    from_model = True

    def recognises(self, frame: Frame) -> bool:
        return isinstance(frame.fields.get(_EVENTS.get(_kind(frame), "")), dict) or _is_whole(frame)

    def owns(self, frame: Frame) -> bool:
        return _kind(frame) in (*_EVENTS, "content_block_stop", "message_stop") or _is_whole(frame)

    def read(self, frame: Frame, reading: Reading) -> None:
        kind, fields = _kind(frame), frame.fields
        if kind == "content_block_start":
            _read_block(fields.get("content_block"), fields.get("index"), reading)
        elif kind == "content_block_delta":
            if isinstance(text := at(fields, "delta", "text"), str):
                reading.add_message_text(text)
            elif arguments := text_at(fields, "delta", "partial_json"):
                reading.add_tool_call("", arguments, fields.get("index"), whole=False)
        elif _is_whole(frame):
            for position, block in enumerate(objects_at(fields, "content")):
                _read_block(block, position, reading)
        if usage := fields.get("usage") or at(fields, "message", "usage"):
            reading.count(at(usage, "input_tokens"), at(usage, "output_tokens"))
        reading.stop(text_at(fields, "delta", "stop_reason") or text_at(fields, "stop_reason"))
        if kind == "message_stop" or _is_whole(frame):
            reading.end()


def _read_block(block: Any, key: object, reading: Reading) -> None:
    kind = text_at(block, "type")
    if kind.endswith("tool_use"):
        reading.add_tool_call(text_at(block, "name"), block.get("input") or None, key)
    elif kind.endswith("thinking"):
        reading.reasoned = True
    elif text := text_at(block, "text"):
        reading.add_message_text(text)


def _kind(frame: Frame) -> str:
    return text_at(frame.fields, "type") or frame.name


def _is_whole(frame: Frame) -> bool:
    return "stop_reason" in frame.fields and isinstance(frame.fields.get("content"), list)

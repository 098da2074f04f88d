"""LangServe's /stream. A data event holds whatever the chain yields: text, a message, or any object."""

from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import objects_at, text_at


class LangServe(Dialect):
    name, title = "langserve", "LangServe"

    def recognises(self, frame: Frame) -> bool:
        if frame.name == "metadata":
            return "run_id" in frame.fields and "attempt" not in frame.fields  # with it, the server is LangGraph's
        return frame.name == "data" and (isinstance(frame.value, str) or _is_message(frame))

    def owns(self, frame: Frame) -> bool:
        return frame.name in ("metadata", "data", "end")

    def read(self, frame: Frame, reading: Reading) -> None:
        if frame.name == "end":
            reading.end()
        elif frame.name == "metadata":
            return
        elif isinstance(frame.value, str):
            reading.add_text(frame.value)
        elif _is_message(frame):
            _read_message(frame.fields, reading)
        else:
            reading.add_opaque()


def _read_message(message: dict[str, Any], reading: Reading) -> None:
    parts = [text_at(part, "text") for part in objects_at(message, "content")]
    if text := text_at(message, "content") or "".join(parts):
        reading.add_text(text)
    for call in objects_at(message, "tool_call_chunks"):
        reading.add_tool_call(text_at(call, "name"), text_at(call, "args"), call.get("index"), whole=False)
    metadata = message.get("response_metadata")
    reading.stop(text_at(metadata, "finish_reason") or text_at(metadata, "stop_reason"))


def _is_message(frame: Frame) -> bool:
    return frame.fields.get("type") in ("AIMessageChunk", "ai")

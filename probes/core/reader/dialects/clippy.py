"""Clippy Chat's events: delta, tool_use and done."""

import re

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import text_at


class Clippy(Dialect):
    name, title = "clippy", "Clippy Chat"
    from_model = counts_at_end = True

    def recognises(self, frame: Frame) -> bool:
        if frame.name == "delta":
            return isinstance(frame.fields.get("content"), str)
        return frame.name == "done" and "messageId" in frame.fields

    def owns(self, frame: Frame) -> bool:
        return frame.name in ("delta", "tool_use", "done")

    def read(self, frame: Frame, reading: Reading) -> None:
        fields = frame.fields
        if frame.name == "done":
            reading.count(fields.get("promptTokens"), fields.get("completionTokens"))
            reading.end()
        elif frame.name == "tool_use":
            reading.add_tool_call(text_at(fields, "name"), fields.get("arguments"))
        elif isinstance(fields.get("content"), str):
            reading.add_text(fields["content"])
        else:
            reading.add_unreadable(held_text=not fields and bool(re.search('"content" *: *"(?!"|$)', frame.data)))

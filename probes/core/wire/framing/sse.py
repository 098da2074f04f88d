"""An incremental decoder for server-sent events, as the HTML standard defines them.

Unlike the libraries, it keeps the unfinished last frame, which shows where a stream was cut.
It also keeps the errors that servers write outside the standard, which a browser would drop.
"""

import re

from probes.core.text import parse_json
from probes.core.wire.framing.frame import UNNAMED, Frame

_LINE_END = re.compile("\r\n|\r|\n")


class Decoder:
    def __init__(self) -> None:
        self._line: list[str] = []
        self._name = ""
        self._data: list[str] = []
        self._skip = "\ufeff"  # a first byte order mark; later, the LF of a CRLF that was split

    def feed(self, text: str) -> list[Frame]:
        """Return the events that `text` completes."""
        if not text:
            return []
        *lines, rest = _LINE_END.split(text.removeprefix(self._skip))
        self._skip = "\n" if text.endswith("\r") else ""
        if lines and self._line:
            lines[0] = "".join(self._line) + lines[0]
            self._line.clear()
        if rest:
            self._line.append(rest)

        events = []
        for line in lines:
            field, _, value = line.partition(":")
            if not line:
                if self._data or self._name == "error":
                    events.append(Frame(self._name or UNNAMED, "\n".join(self._data)))
                self._name, self._data = "", []
            elif field == "data":
                self._data.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.removeprefix(" ")
            elif field == "error":  # llama.cpp
                events.append(Frame("error", value.strip()))
            elif line.startswith("{") and parse_json(line):
                events.append(Frame(UNNAMED, line))
        return events

    def finish(self) -> list[Frame]:
        """Some servers leave out the last blank line, and some leave out them all."""
        last_line = "".join(self._line)
        data = last_line.removeprefix("data:").strip()
        if data == "[DONE]" or parse_json(data) is not None or last_line.startswith((":", "id:", "retry:")):
            frames = self.feed("\r")
        elif last_line:
            return []
        else:
            frames = []
        lines = self._data
        if not lines:
            return frames
        if parse_json("\n".join(lines)) is None and parse_json(lines[0]) is not None:
            frames += [Frame(UNNAMED, line) for line in lines]
        else:
            frames.append(Frame(self._name or UNNAMED, "\n".join(lines)))
        self._name, self._data = "", []
        return frames

    @property
    def unfinished(self) -> str:
        """The frame that has begun and not ended."""
        name = [f"event: {self._name}"] if self._name else []
        return "\n".join([*name, *(f"data: {line}" for line in self._data), "".join(self._line)]).strip("\n")

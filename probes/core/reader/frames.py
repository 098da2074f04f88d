"""From a response's text to its frames. Framing knows where a frame ends, and nothing of what it means."""

import json
from typing import Any

from probes.core.reader.values import BOM, CLOSE, CR, DONE, LF, OPEN, RECORD_END, parse_json

UNNAMED = "message"  # as server-sent events call a frame that has no name
JSON_BODY, XML_BODY, TEXT_BODY = "json", "xml", "text"  # the names of a frame that is a whole body
LINE_CODES = tuple("0123456789abcdefghijk")
_JSON_STARTS = ('"', "{", OPEN)
_BLANK = " " + chr(9) + CR + LF + BOM + RECORD_END
_BEFORE_DATA = ("event:", "id:", "retry:", ":")
_ENOUGH_TO_TELL = 64


class Frame:
    def __init__(self, name: str, data: str) -> None:
        self.name, self.data = name, data
        self.value = parse_json(data)
        self.fields: dict[str, Any] = self.value if isinstance(self.value, dict) else {}


class Events:
    """Server-sent events. Unlike a browser, this keeps the errors and the ends that servers write without data."""

    def __init__(self, keeps_space: bool = False) -> None:
        self._space = "" if keeps_space else " "  # after the colon; some servers write none, so that one is text
        self._line: list[str] = []
        self._name = ""
        self._data: list[str] = []
        self._skip = BOM  # and later the LF of a CRLF that was split

    @property
    def unfinished(self) -> str:
        name = [f"event: {self._name}"] if self._name else []
        return LF.join([*name, *(f"data: {line}" for line in self._data), "".join(self._line)]).strip(LF)

    def feed(self, text: str) -> list[Frame]:
        if not text:
            return []
        # Not splitlines(), which also splits inside a reply, at U+2028.
        *lines, rest = text.removeprefix(self._skip).replace(CR + LF, LF).replace(CR, LF).split(LF)
        self._skip = LF if text.endswith(CR) else ""
        if lines:
            lines[0], self._line = "".join(self._line) + lines[0], []
        self._line.append(rest)
        events = []
        for line in lines:
            field, _, value = line.partition(":")
            if not line:
                if self._data or self._name:
                    events.append(Frame(self._name or UNNAMED, LF.join(self._data)))
                self._name, self._data = "", []
            elif field == "data":
                self._data.append(value.removeprefix(self._space))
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
        is_whole = data == DONE or parse_json(data) is not None or last_line.startswith((":", "id:", "retry:"))
        if last_line and not is_whole:
            return []
        frames = self.feed(CR) if last_line else []
        if not self._data:
            return frames
        if parse_json(LF.join(self._data)) is None and parse_json(self._data[0]) is not None:
            frames += [Frame(UNNAMED, line) for line in self._data]
        else:
            frames.append(Frame(self._name or UNNAMED, LF.join(self._data)))
        self._name, self._data = "", []
        return frames


class Lines:
    """JSON lines, or lines of a code, a colon and JSON. The code becomes the frame's name."""

    def __init__(self) -> None:
        self._line: list[str] = []

    @property
    def unfinished(self) -> str:
        return "".join(self._line)

    def feed(self, text: str) -> list[Frame]:
        *lines, rest = text.split(LF)
        if lines:
            lines[0], self._line = self.unfinished + lines[0], []
        self._line.append(rest)
        frames = []
        for whole, broken in map(_split_line, lines):
            frames += [*whole, Frame(UNNAMED, broken)] if broken else whole
        return frames

    def finish(self) -> list[Frame]:
        whole, broken = _split_line(self.unfinished)
        self._line = [broken]
        return whole


class WholeBody:
    def __init__(self, content_type: str) -> None:
        self._name = next((name for name in (JSON_BODY, XML_BODY) if name in content_type), TEXT_BODY)
        self._pieces: list[str] = []
        self.unfinished = ""

    def feed(self, text: str) -> list[Frame]:
        self._pieces.append(text)
        return []

    def finish(self) -> list[Frame]:
        frame = Frame(self._name, "".join(self._pieces).strip())
        self._pieces, text = [], frame.data
        is_open = not text.endswith(("}", CLOSE)) or text.count("{") > text.count("}")
        if (
            self._name == JSON_BODY
            and frame.value is None
            and text.startswith(("{", OPEN + "{", OPEN + LF))
            and is_open
        ):
            self.unfinished = text
            return []
        return [frame] if text else []


class Framer:
    """Holds a response's first characters back until they show its framing: servers mislabel streams and bodies."""

    def __init__(self, content_type: str, keeps_space: bool = False) -> None:
        self.decoder: Events | Lines | WholeBody | None = None
        self._content_type, self._keeps_space = content_type.lower(), keeps_space
        self._held: list[str] = []
        self._held_length = 0
        self._holds_line_end = False

    @property
    def streamed(self) -> bool:
        return isinstance(self.decoder, Events | Lines)

    @property
    def unfinished(self) -> str:
        """The frame that has begun and not ended, which shows where a stream was cut."""
        return self.decoder.unfinished if self.decoder else ""

    def feed(self, text: str) -> list[Frame]:
        if self.decoder:
            return self.decoder.feed(text)
        if not (text := text if self._held else text.lstrip(_BLANK)):
            return []
        # Neither a long line nor blank padding after one is looked at again with each piece.
        may_tell = self._held_length < _ENOUGH_TO_TELL or (text.strip() if self._holds_line_end else LF in text)
        self._held.append(text)
        self._held_length += len(text)
        self._holds_line_end |= LF in text
        return self._begin(ended=False) if may_tell else []

    def finish(self) -> list[Frame]:
        frames = [] if self.decoder else self._begin(ended=True)
        return frames + (self.decoder.finish() if self.decoder else [])

    def _begin(self, ended: bool) -> list[Frame]:
        start = "".join(self._held)
        self.decoder = self._choose(start, ended)
        self._held = [] if self.decoder else [start]
        return self.decoder.feed(start) if self.decoder else []

    def _choose(self, start: str, ended: bool) -> Events | Lines | WholeBody | None:
        """Return None while `start` is too short to tell."""
        first, line_end, rest = start.partition(LF)
        if (start.startswith("{") or _code_of(start)) and not (line_end or ended):
            return None
        if start.startswith("{"):
            objects, broken = _split_line(first)
            if len(objects) != 1 or broken:  # JSON over several lines, or objects with no line end between them
                is_lines = len(objects) > 1 or bool(objects and broken.startswith("{"))
            elif any(label in self._content_type for label in ("ndjson", "jsonl", "json-seq", "stream")):
                is_lines = True
            elif rest.strip() or ended:
                is_lines = rest.lstrip().startswith("{")
            else:
                return None
            return Lines() if is_lines else WholeBody(self._content_type)
        if _code_of(start) and not _split_line(first)[1]:
            return Lines()
        *lines, last = start[:4000].replace(CR, LF).split(LF)
        line = next((line for line in lines if line and not line.startswith(_BEFORE_DATA)), None)
        data = last if line is None else line
        if data.startswith("data:") and data[5:].removeprefix(" ").startswith(_JSON_STARTS):
            return Events(self._keeps_space)
        if line is None and len(last) < _ENOUGH_TO_TELL and not ended:
            return None
        has_field = start.startswith((*_BEFORE_DATA, "data:", "error:", "message:"))  # else the label is on bare text
        if "event-stream" in self._content_type and has_field:
            return Events(self._keeps_space)
        return WholeBody(self._content_type)


def frames_in(text: str, content_type: str = "") -> list[Frame]:
    framer = Framer(content_type)
    return framer.feed(text) + framer.finish()


def _code_of(line: str) -> str:
    return line[0] if line[:1] in LINE_CODES and line[1:2] == ":" and line[2:3] in _JSON_STARTS else ""


def _split_line(line: str) -> tuple[list[Frame], str]:
    """Return the JSON values that stand one after another in `line`, and what is left that is not one."""
    line, decoder = line.strip(), json.JSONDecoder()
    code = _code_of(line)
    frames, start = [], 2 if code else 0
    while start < len(line):
        try:
            _, end = decoder.raw_decode(line, start)
        except (ValueError, RecursionError):
            break
        frames.append(Frame(code or UNNAMED, line[start:end]))
        start = next((place for place in range(end, len(line)) if line[place] not in _BLANK), len(line))
    return frames, line[start:] if frames else line

"""Choosing a response's framing, from its content type and its first characters."""

import re

from probes.core.text import parse_json
from probes.core.wire.framing import lines, sse, whole
from probes.core.wire.framing.frame import Decoder, Frame

_LINES_TYPE = re.compile("ndjson|jsonl|json-seq|stream")
_SSE_OPENING = r"(?:(?:event|id|retry|): ?[^\r\n]{0,200}[\r\n]{1,4}){0,20}+"  # the lines that can precede data
_SSE_START = re.compile(_SSE_OPENING + r'data: ?["{\[]')
_MAY_BECOME_SSE = re.compile(_SSE_OPENING + r"[^\r\n]{0,63}")
_ENOUGH_TO_TELL = 64
_LEADING = " \t\r\n\ufeff\x1e"


class Framer:
    """Holds a response's first characters back until they show its framing, and decodes it from then on."""

    def __init__(self, content_type: str) -> None:
        self._content_type = content_type.lower()
        self._decoder: Decoder | None = None
        self._held: list[str] = []
        self._held_length = 0
        self._holds_line_end = False

    @property
    def streamed(self) -> bool:
        return isinstance(self._decoder, sse.Decoder | lines.Decoder)

    @property
    def is_event_stream(self) -> bool:
        return isinstance(self._decoder, sse.Decoder)

    @property
    def unfinished(self) -> str:
        return self._decoder.unfinished if self._decoder else ""

    def feed(self, text: str) -> list[Frame]:
        if self._decoder:
            return self._decoder.feed(text)
        if not (text := text if self._held else text.lstrip(_LEADING)):
            return []
        # Neither a long line nor blank padding after one is looked at again with each piece.
        is_short = self._held_length < _ENOUGH_TO_TELL
        may_tell = text.strip() if self._holds_line_end else "\n" in text
        self._held.append(text)
        self._held_length += len(text)
        self._holds_line_end |= "\n" in text
        return self._start(ended=False) if is_short or may_tell else []

    def finish(self) -> list[Frame]:
        frames = [] if self._decoder else self._start(ended=True)
        return frames + (self._decoder.finish() if self._decoder else [])

    def _start(self, *, ended: bool) -> list[Frame]:
        start = "".join(self._held)
        self._decoder = _choose(self._content_type, start, ended=ended)
        self._held = [] if self._decoder else [start]
        return self._decoder.feed(start) if self._decoder else []


def frames_of(body: str, content_type: str) -> tuple[list[Frame], str]:
    """Return the frames of a stored stream, and its unfinished last one. A whole body has none."""
    framer = Framer(content_type)
    frames = framer.feed(body) + framer.finish()
    return (frames, framer.unfinished) if framer.streamed else ([], "")


def _choose(content_type: str, start: str, *, ended: bool) -> Decoder | None:
    """Return None while `start` is too short to tell. Servers mislabel streams and bodies alike."""
    if start.startswith("{"):
        is_lines = _is_json_lines(content_type, start, ended=ended)
        if is_lines is None:
            return None
        return lines.Decoder() if is_lines else whole.Decoder(content_type)
    if lines.CODE.match(start):
        first_line, line_end, _ = start.partition("\n")
        if not (line_end or ended):
            return None
        if not lines.split(first_line)[1]:
            return lines.Decoder()
    if _SSE_START.match(start):
        return sse.Decoder()
    if _MAY_BECOME_SSE.fullmatch(start) and not ended:
        return None
    if "event-stream" in content_type and not start.startswith(("<", "[")):
        return sse.Decoder()
    return whole.Decoder(content_type)


def _is_json_lines(content_type: str, start: str, *, ended: bool) -> bool | None:
    first_line, line_end, rest = start.partition("\n")
    if not (line_end or ended):
        return None
    if parse_json(first_line) is None:  # JSON over several lines, or objects with no line end between them
        objects, broken = lines.split(first_line)
        return len(objects) > 1 or (bool(objects) and broken.startswith("{"))
    if _LINES_TYPE.search(content_type):
        return True
    if rest.strip() or ended:
        return rest.lstrip().startswith("{")
    return None

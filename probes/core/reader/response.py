"""Reading one response, frame by frame as it comes."""

import re
from collections.abc import Mapping

from probes.core.reader.dialects import DIALECTS
from probes.core.reader.faults import is_binary, is_web_page
from probes.core.reader.frames import Events, Frame, Framer, WholeBody
from probes.core.reader.general import read_faults, read_filter_marks, read_frame
from probes.core.reader.place import Place, Reply
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import BOM, as_text, header, media_type

_KEEP_ALIVE = ("ping", "heartbeat", "keepalive", "keep-alive")
_FRAMES_READ_AGAIN = 100
TELLING_START = 2048


class Reader:
    """Call `feed` with the body's text, and then `finish`."""

    def __init__(self, reply: Reply, headers: Mapping[str, str] | None = None) -> None:
        self.reply, self.headers = reply, headers or {}
        self.framer = Framer(header(self.headers, "content-type"), bool(reply.get("keeps_space")))
        self._label = media_type(self.headers)
        if reply.get("label") == self._label:
            self.framer.decoder = WholeBody(self._label)
        self.start = ""  # of the response, for messages
        self.dialect = DIALECTS[reply["dialect"]]() if reply.get("strict") else None
        self._place = Place(reply) if "text" in reply else None
        self._was_fed = False
        self._body: list[str] = []
        self._before_dialect: list[Frame] = []
        self._has_seen_json = isinstance(reply.get("text"), list)
        self.reading = Reading(self.dialect.name if self.dialect else "")

    @property
    def text(self) -> str:
        return self._place.text if self._place else self.reading.text

    def feed(self, text: str) -> list[Frame]:
        """Return the frames that `text` completes."""
        self._was_fed = True
        if len(self.start) < TELLING_START:
            self.start += text[:TELLING_START]
        if self.reply.get("text") == "body" and self.reply.get("label", self._label) == self._label:
            self._body.append(text)
        return self._take_all(self.framer.feed(text))

    def finish(self) -> list[Frame]:
        """No more will come. Read what was waiting for the end, and return it if it is the end of a stream."""
        # The standard drops an event that nothing closed. Only a target that we do not know may be that careless.
        is_dropped = self.reply.get("strict") and isinstance(self.framer.decoder, Events)
        frames = self.framer.finish() if self._was_fed and not is_dropped else []
        if self.framer.streamed:
            self._take_all(frames)
        elif frames or self.framer.unfinished:
            self.reading.streamed = False
            for frame in frames:
                self._take_body(frame)
        reading, content_type = self.reading, header(self.headers, "content-type")
        if self._was_fed:
            reading.unfinished_frame = self.framer.unfinished
            reading.is_binary = is_binary(self.start, content_type, header(self.headers, "content-encoding"))
            reading.is_framed = self.framer.streamed and reading.frames > 0
            reading.is_page = is_web_page(content_type, self.start)
        if self._place and self._body and not reading.faults:
            self._place.add("".join(self._body).removeprefix(BOM), reading)
        if self._place and reading.streamed and self._place.is_cut:
            reading.go_on()
        return frames if self.framer.streamed else []

    def _take_all(self, frames: list[Frame]) -> list[Frame]:
        for frame in frames:
            self.reading.frames += 1
            if self.dialect is None:
                self._recognise(frame)
            self._read_with_place(frame, [frame])
        return frames

    def _take_body(self, body: Frame) -> None:
        """A whole body says itself what dialect it is in, whatever was expected."""
        parts = [body]
        if isinstance(body.value, list):  # a stream, written as one JSON array
            parts = [Frame(body.name, as_text(item)) for item in body.value if isinstance(item, dict)]
        if dialect := next(filter(None, map(_dialect_of, parts[:_FRAMES_READ_AGAIN])), None):
            self.dialect, self.reading.dialect = dialect, dialect.name
        parts = parts if dialect else parts[-1:]
        self.reading.frames += len(parts)
        self._read_with_place(body, parts)
        self.reading.finished |= bool(dialect) and len(parts) == 1 and not self.reading.more_to_come

    def _recognise(self, frame: Frame) -> None:
        """The frames that came before the telling one are read again, in the dialect."""
        self.dialect = _dialect_of(frame)
        if self.dialect is None:
            self._before_dialect = [*self._before_dialect[1 - _FRAMES_READ_AGAIN :], frame]
            return
        self.reading = Reading(
            self.dialect.name, streamed=not self.dialect.text_comes_whole, frames=self.reading.frames
        )
        for earlier in self._before_dialect:
            self.read(earlier)

    def _read_with_place(self, frame: Frame, parts: list[Frame]) -> None:
        faults = self.reading.faults
        for part in parts:
            self.read(part)
        if self._place:
            self._place.read(frame, self.reading, is_fault=self.reading.faults > faults)

    def read(self, frame: Frame) -> None:
        reading, fields = self.reading, frame.fields
        if self.dialect and self.dialect.owns(frame):
            reading.ends_in_other_event = False
            self.dialect.read(frame, reading)
        elif self._has_seen_json and frame.value is None and holds_broken_text(frame):
            reading.ends_in_other_event = False
            reading.add_unreadable(held_text=True)
        elif frame.name not in _KEEP_ALIVE and fields.get("type", fields.get("event")) not in _KEEP_ALIVE:
            reading.ends_in_other_event = True
            # An app may have borrowed a dialect's frames and added its own, unless it is known to speak that alone.
            (read_faults if self.reply.get("strict") else read_frame)(frame, reading)
        read_filter_marks(frame, reading)
        self._has_seen_json |= bool(fields)


def holds_broken_text(frame: Frame) -> bool:
    return bool(re.match('{ *".*?" *: *"(?!")', " ".join(frame.data[:1000].split())))


def _dialect_of(frame: Frame) -> Dialect | None:
    return next((dialect for kind in DIALECTS.values() if (dialect := kind()).recognises(frame)), None)

"""The real turn as a tape: what each call was for, and the answer that held the reply."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from probes.core.diagnosis.evidence import is_token_request
from probes.core.drill.vendor_faults import BY_DIALECT, FaultShapes
from probes.core.reader.dialects import DIALECTS, unpacked
from probes.core.reader.frames import UNNAMED, Events, Frame, frames_in
from probes.core.reader.messages import MessageReader
from probes.core.reader.values import as_text, header, json_object, parse_json, string_leaves
from probes.core.sandbox.offline.tape import Answer, Call, Part, Then
from probes.core.turn.attempts import Turn
from probes.core.wire.exchange import Exchange

_OF_THE_CONNECTION = ("content-length", "transfer-encoding", "connection")
_SIGNALR_END = "\x1e"
_INFLATED = ("gzip", "deflate")  # the tap reports a body after it has undone these


@dataclass(frozen=True, repr=False)
class Recording:
    """`main`, `token`, `submit` and `setup` are positions in `calls`."""

    calls: list[Call]
    output: str  # what the script returned, unmasked
    exchange: Exchange  # the one that the reply came in, redacted
    main: int
    token: int | None
    submit: int | None  # the call that carried the prompt, where the reply came in a later one
    setup: int | None  # the first call before that, such as one that opens a session


def of(turn: Turn, main: Exchange) -> Recording:
    """A retry runs on the token of an earlier attempt, so that attempt's token requests come first."""
    last = len(turn.attempts) - 1
    fresh = max((number for number, attempt in enumerate(turn.attempts) if attempt.token == "fresh"), default=last)
    calls, output = calls_in(turn.traffic[-1])
    exchanges = list(turn.attempts[last].evidence.exchanges)
    if fresh != last:
        earlier, _ = calls_in(turn.traffic[fresh])
        tokens = [exchange for exchange in turn.attempts[fresh].evidence.exchanges if exchange.hook == "authenticate"]
        calls = {exchange.id: earlier[exchange.id] for exchange in tokens} | calls
        exchanges = tokens + exchanges
    position = list(calls).index

    before = [exchange for exchange in exchanges if exchange.id < main.id]
    tokens = [exchange for exchange in before if is_token_request(exchange)]
    tokens = [exchange for exchange in tokens if "grant_type" in exchange.request_body] or tokens
    others = [exchange for exchange in before if exchange.successful and not is_token_request(exchange)]
    submits = [] if main.carries_prompt else [exchange for exchange in others if exchange.carries_prompt]
    setups = [exchange for exchange in others[:1] if not exchange.carries_prompt]
    token, submit, setup = (position(found[-1].id) if found else None for found in (tokens, submits, setups))
    return Recording(list(calls.values()), output, main, position(main.id), token, submit, setup)


def calls_in(lines: list[bytes]) -> tuple[dict[int, Call], str]:
    """Return an attempt's calls by their ids, and its output. The recorder has checked these reports already."""
    calls: dict[int, Call] = {}
    output = ""
    for report in map(json.loads, lines):
        event = report["event"]
        if event == "end":
            output = report.get("output") or ""
        elif event == "request":
            unanswered = Answer(then=Then.HANGS)
            calls[report["id"]] = Call(report["method"], report["url"], report["headers"], report["body"], unanswered)
        elif not (call := calls.get(report.get("id"))):
            continue
        elif event == "sent":
            call.messages.append(report["data"])
        elif event in ("chunk", "message"):
            call.answer.parts.append(Part(report["data"], len(call.messages), bool(report.get("binary"))))
        elif event == "response":
            headers = [(name, value) for name, value in report["headers"] if _still_holds(name, value)]
            then = Then.HANGS if report["status"] == 101 else Then.ENDS
            calls[report["id"]] = replace(call, answer=Answer(report["status"], headers, then=then))
        elif event == "closed" and report["state"] == "failed":
            then = Then.HANGS if report.get("failure") == "timeout" else Then.DROPS
            calls[report["id"]] = replace(call, answer=replace(call.answer, then=then))
        elif event == "closed" and "close_code" in report:
            code, reason = report["close_code"], report["close_reason"]
            closed = replace(call.answer, then=Then.ENDS, close_code=code, close_reason=reason)
            calls[report["id"]] = replace(call, answer=closed)
    return calls, output


def _still_holds(name: str, value: str) -> bool:
    if name.lower() == "content-encoding":
        return value.lower() not in _INFLATED
    return name.lower() not in _OF_THE_CONNECTION


class RealReply:
    """The answer that held the real reply: where its text is, and how to write another answer like it."""

    def __init__(self, recording: Recording, *, is_literal: bool) -> None:
        self._is_literal = is_literal  # the script holds its output word for word
        self._call = recording.calls[recording.main]
        self._output = recording.output
        self.is_websocket = recording.exchange.is_websocket
        self.answer = self._call.answer
        self._reader = MessageReader({}, dict(self.answer.headers))
        self._is_event_stream = False
        self.streamed = True
        self._body = ""
        pieces = self._messages() if self.is_websocket else self._lines()
        self._parts = [part for part, _ in pieces]
        self._frames = [frame for _, frames in pieces for frame in frames]
        self._text = self._reader.text
        values = [frame.value for part, frames in pieces if part.binary for frame in frames]
        # Its messages are in a binary format, such as protobuf, in which no fault can be written.
        self.is_packed = bool(values) and not any(isinstance(value, dict | list) for value in values)
        self.dialect = DIALECTS.get(recording.exchange.reading.dialect)
        self.shapes = BY_DIALECT.get(recording.exchange.reading.dialect, FaultShapes())
        self.has_counts = bool(self.dialect and self.dialect.counts_at_end and recording.exchange.reading.usage)
        framed = [frames for _, frames in pieces]
        added = _adding_text(self.dialect.name, framed) if self.dialect and self.streamed else []
        self._with_text = added or _holding(self._text or self._output, framed)

    def before_text(self) -> list[Part]:
        """What the server sends before the first word, such as a greeting or the start of a stream."""
        if not self.streamed:
            return []
        sends = self._parts[-1].after_sends if self._parts else 0
        asked = next((number for number, part in enumerate(self._parts) if part.after_sends == sends), 0)
        return self._parts[: self._with_text[0] if self._with_text else asked]

    def some_text(self) -> list[Part]:
        """The answer as far as the middle of its text."""
        if not self.streamed:
            words = re.search(re.escape(_as_bytes(self._output.strip()[:8])), self._body)
            middle = words.start() + len(self._output.strip()) // 2 if words else len(self._body) // 2
            return [Part(self._body[:middle])]
        if self.is_packed and not self._with_text:
            return self._parts[: (len(self.before_text()) + len(self._parts) + 1) // 2]
        if not self._with_text:
            return self._parts[: max(len(self.before_text()), len(self._parts) // 2)]
        return self._parts[: self._with_text[(len(self._with_text) - 1) // 2] + 1]

    def opening(self) -> list[Part]:
        """A whole body, cut before its text begins. There is none where the body is only the text."""
        start = self._body.find(_as_bytes(self._output.strip()[:8]))
        return [Part(self._body[: start if start >= 0 else 1])] if start else []

    def written(self, frames: Iterable[Frame]) -> list[Part]:
        """Return `frames` in this stream's framing."""
        frames = [Frame(frame.name, self._with_ids(frame.data)) for frame in frames]
        if self.is_websocket:
            last = self._parts[len(self.before_text())] if len(self._parts) > len(self.before_text()) else Part("")
            if pack := self.shapes.pack:
                return [replace(last, data=pack(frame).decode("latin-1")) for frame in frames]
            if self.is_packed:  # the gateway in front of such a target writes its own errors, as text
                return [Part(frame.data, last.after_sends) for frame in frames]
            return [replace(last, data=_as_message(frame, last.data)) for frame in frames]
        if not self._is_event_stream:
            return [Part(f"{_line_code(frame)}{frame.data}\n") for frame in frames]
        return [Part(f"{_event_line(frame)}data: {frame.data}\n\n") for frame in frames]

    def sending(self, parts: list[Part], then: Then = Then.ENDS, close_code: int = 1000) -> Answer:
        return replace(self.answer, parts=parts, then=then, close_code=close_code, close_reason="")

    def whole(self, status: int, value: object) -> Answer:
        body = as_text(value)
        kind = "text/xml" if body.startswith("<") else "application/json"
        return Answer(status, [("Content-Type", kind)], [Part(self._with_ids(body))])

    def is_whole_text(self, output: str) -> bool:
        """Whether a script got the real reply after all, as one does that asks for it in a second way."""
        return output == self._output and not self._is_literal

    def is_start_of_text(self, output: str) -> bool:
        """Whether `output` is the start of what the model said, and not of the markup around it."""
        start = _squeezed(output)
        if not (start and _squeezed(self._output).startswith(start)):
            return False
        if self._text.strip():
            return start in _squeezed(self._text)
        fields: dict[str, str] = defaultdict(str)
        for frame in self._frames:
            for key, text in _texts(frame):
                fields[key] += text
        if any(start in _squeezed(text) for text in fields.values()):
            return True
        # The script decodes the text in a way of its own, so it is enough that this is not the answer as it came.
        return _as_bytes(start[:20]) not in _squeezed(self._body)

    def _messages(self) -> list[tuple[Part, list[Frame]]]:
        url = self._call.url
        texts = [unpacked(url, it.data.encode("latin-1")) if it.binary else it.data for it in self.answer.parts]
        self._body = _as_bytes("".join(texts))
        return list(zip(self.answer.parts, map(self._reader.take_message, texts), strict=True))

    def _lines(self) -> list[tuple[Part, list[Frame]]]:
        """Return a stream frame by frame, or a whole body as one piece."""
        self._body = "".join(part.data for part in self.answer.parts)
        self._reader.feed(_as_text(self._body))
        self._reader.finish()
        framer = self._reader.framer
        self.streamed, self._is_event_stream = framer.streamed, isinstance(framer.decoder, Events)
        if not self.streamed:
            return [(Part(self._body), frames_in(_as_text(self._body), header(self._reader.headers, "content-type")))]
        by_blank_line = self._is_event_stream and re.search(r"\n\r?\n", self._body)
        pieces = re.split(r"(?<=\n\n)|(?<=\n\r\n)" if by_blank_line else r"(?<=\n)", self._body)
        return [(Part(piece), self._frames_in(piece)) for piece in pieces if piece]

    def _frames_in(self, piece: str) -> list[Frame]:
        return frames_in(_as_text(piece), "text/event-stream" if self._is_event_stream else "application/x-ndjson")

    def _with_ids(self, data: str) -> str:
        """An error repeats the request's ids wherever the real answer did, or the script would pass it over."""
        fields = parse_json(data)
        ids: dict[str, Any] = {}
        for request in map(
            json_object, (text.rstrip(_SIGNALR_END) for text in (self._call.body, *self._call.messages))
        ):
            for name, value in request.items():
                if name.lower().endswith("id") and any(frame.fields.get(name) == value for frame in self._frames):
                    ids[name] = value
        return json.dumps(fields | ids) if ids and isinstance(fields, dict) else data


def _adding_text(dialect: str, pieces: list[list[Frame]]) -> list[int]:
    """Return the positions of the pieces that add words. A page's edits need not look like any part of the reply."""
    reader, found = MessageReader({"dialect": dialect, "strict": True}), []
    for position, frames in enumerate(pieces):
        deltas = reader.reading.deltas
        for frame in frames:
            reader.read(frame)
        if reader.reading.deltas > deltas and "".join(reader.reading.pieces[deltas - reader.reading.deltas :]).strip():
            found.append(position)
    return found


def _holding(text: str, pieces: list[list[Frame]]) -> list[int]:
    """Return the positions of the pieces that carry `text`, whether each adds to it or repeats it so far."""
    text, reached, found = _squeezed(text), 0, []
    for position, frames in enumerate(pieces):
        strings = [_squeezed(string) for frame in frames for _, string in _texts(frame)]
        ends = [reached + len(string) for string in strings if text.startswith(string, reached)]
        ends += [len(string) for string in strings if text.startswith(string)]
        if max(ends, default=0) > reached:
            reached = max(ends)
            found.append(position)
    return found


def _texts(frame: Frame) -> list[tuple[str, str]]:
    if isinstance(frame.value, dict | list | str):
        return list(string_leaves(frame.value))
    return [] if frame.data.lstrip().startswith("<") else [("", frame.data)]


def _line_code(frame: Frame) -> str:
    return f"{frame.name}:" if len(frame.name) == 1 else ""


def _event_line(frame: Frame) -> str:
    return "" if frame.name == UNNAMED else f"event: {frame.name}\n"


def _as_message(frame: Frame, like: str) -> str:
    if like.endswith(_SIGNALR_END):
        return frame.data + _SIGNALR_END
    if like.startswith("42"):  # Socket.IO
        return f"42[{json.dumps(frame.name)},{frame.data}]"
    return f"data: {frame.data}" if like.startswith("data: ") else frame.data


def _squeezed(text: str) -> str:
    return re.sub(r"\s+", "", text, flags=re.ASCII)


def _as_bytes(text: str) -> str:
    return text.encode("utf-8", "replace").decode("latin-1")


def _as_text(data: str) -> str:
    return data.encode("latin-1").decode("utf-8", "replace")

"""An exchange while it is under way: raw, with its secrets still in it."""

import codecs
import json
from collections import defaultdict
from dataclasses import replace
from urllib.parse import unquote_plus

from probes.core.config import limits
from probes.core.reader.frames import Frame
from probes.core.reader.messages import MessageReader
from probes.core.reader.output import charset_of
from probes.core.reader.place import Reply
from probes.core.reader.reading import Reading, ToolCall
from probes.core.reader.response import Reader
from probes.core.reader.values import DONE, json_object, paired, parse_json, string_leaves
from probes.core.wire.exchange import Exchange, Headers, State
from probes.core.wire.redaction import Redactor

_KEPT = limits.STORED_CHARACTERS + limits.REDACTION_MARGIN
_MOST_FIELDS = 100
# What an envelope calls a token that it issues. No model writes the envelope.
_ISSUED_TOKENS = ("accesstoken", "refreshtoken", "idtoken", "sessiontoken", "authtoken", "csrftoken")


class _ProbesReader(MessageReader):
    """A probe does not know where an uploaded script finds its text, so it keeps the strings of every field."""

    def __init__(self, dialect: str = "", headers: Headers | None = None, label: str | None = None) -> None:
        super().__init__({"dialect": dialect, "strict": bool(dialect), "label": label}, dict(headers or ()))
        self.field_pieces: dict[str, list[str]] = defaultdict(list)
        self.fields_after_error: list[str] = []
        self._shown = 0
        self._half = ""

    def read(self, frame: Frame) -> None:
        reading = self.reading
        opaque, faults, error = reading.opaque, reading.faults, reading.error
        super().read(frame)
        if (faults, error) != (reading.faults, reading.error):
            self.fields_after_error.clear()
        if reading.opaque == opaque or not reading.streamed or frame.data == DONE:
            return
        for key, text in string_leaves(frame.value if isinstance(frame.value, dict | list | str) else frame.data):
            name = f"{frame.name}.{key}"
            if name in self.field_pieces or len(self.field_pieces) < _MOST_FIELDS:
                self.field_pieces[name].append(text)
                if reading.error == error != "" and text.strip() and name not in self.fields_after_error:
                    self.fields_after_error.append(name)

    def new_text(self) -> str:
        """Return a stream's text since the last call. The first half of an emoji waits for its second."""
        pieces = self.reading.pieces if self.reading.streamed else []
        text, self._shown = paired(self._half + "".join(pieces[self._shown :])), len(pieces)
        self._half = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        return text.removesuffix(self._half)


class _PlacedText:
    """A stream's text as it grows in the place that the script's REPLY names."""

    def __init__(self, place: Reply, headers: Headers) -> None:
        self.reader = Reader(place, dict(headers))
        self._shown = ""

    def new_text(self) -> str:
        """What was shown cannot be taken back, so a text that is rewritten waits for the result."""
        text = self.reader.text
        text = text[:-1] if "\ud800" <= text[-1:] <= "\udbff" else text
        if not text.startswith(self._shown):
            return ""
        added, self._shown = text[len(self._shown) :], text
        return added


class LiveExchange:
    """`dialect` is the one that a bundled target is known to answer in, and otherwise blank."""

    def __init__(self, exchange: Exchange, prompt: str, dialect: str, place: Reply | None = None) -> None:
        self.raw = exchange
        self.reader = _ProbesReader(dialect)
        self._prompt, self._dialect = prompt, dialect
        self._place = place if place and place["text"] != "body" else None
        self._label = place.get("label") if place else None
        self._placed: _PlacedText | None = None
        self._characters = _decoder("")
        self._is_reading = False
        self._frames: list[Frame] = []  # those of the part of the body that is kept
        self._body: list[str] = []
        self._kept = 0
        self._prompt_sent = False
        exchange.carries_prompt = exchange.hook == "pre_process" or (
            exchange.hook == "call_target"
            and (exchange.is_websocket or _carries(exchange.request_body, exchange.url, prompt))
        )

    @property
    def body(self) -> str:
        return "".join(self._body)

    def respond(self, status: int, headers: Headers) -> None:
        self.raw.status, self.raw.headers = status, headers
        self._characters = _decoder(self.raw.header("content-type"))
        if self.raw.successful and not self.raw.is_websocket:
            self.reader, self._is_reading = _ProbesReader(self._dialect, headers, self._label), True
            self._placed = _PlacedText(self._place, headers) if self._place else None

    def feed(self, data: bytes, at: float) -> tuple[str, str]:
        """Return the reply text that `data` adds, and what to show where we cannot read any."""
        self.raw.size += len(data)
        if self.raw.size > limits.RESPONSE_BYTES:
            return "", ""
        text = self._characters.decode(data)
        frames = self.reader.feed(text) if self._is_reading else []
        self._keep(text, frames)
        is_idle = self._placed and not (self._kept < _KEPT and self._placed.reader.feed(text))
        reply = "" if is_idle else self._new_text(at)
        if self._placed or self.reader.reading.dialect or not (self.raw.carries_prompt and self._is_reading):
            return reply, ""
        if "event-stream" in self.raw.header("content-type"):
            return "", "".join(f"{frame.name}: {frame.data}\n" for frame in frames)
        return "", text

    def send_message(self, message: str) -> None:
        """What a WebSocket said before it was sent the prompt, such as a greeting, is no part of the reply."""
        if len(self.raw.request_body) < _KEPT:
            self.raw.request_body += message + "\n"
        if not self._prompt_sent and _carries(message, "", self._prompt):
            self._prompt_sent, self.reader = True, _ProbesReader()

    def feed_message(self, message: str, at: float) -> tuple[str, str]:
        """Like `feed`, for one message of a WebSocket."""
        self.raw.size += len(message)
        self.raw.gave_up_waiting = False
        line = message.replace("\n", " ") + "\n"
        self._keep(line if parse_json(message) else message + "\n", self.reader.take_message(message))
        if self.reader.dialect and self.reader.dialect.socket_path and not self._prompt_sent:
            return "", ""  # a page that is drawn afresh, with the earlier replies in it
        return self._new_text(at), "" if self.reader.reading.dialect or not self._prompt_sent else line

    def finish(self, at: float) -> str:
        """No more will come. Read what was waiting for the end, and return the reply text that this adds."""
        if self._is_reading:
            self._is_reading = False
            self._keep("", self.reader.finish())
        return self._new_text(at)

    def teach(self, redactor: Redactor) -> None:
        """Tell `redactor` of the tokens that the envelope issues, and of frames that hold parts of a secret."""
        for fields in (json_object(self.body), *(frame.fields for frame in self._frames[:10])):
            for name, value in fields.items():
                if isinstance(value, str) and name.lower().replace("_", "") in _ISSUED_TOKENS:
                    redactor.learn(value)
        pieces_of_field: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for frame in (*self._frames, Frame("", self.reader.framer.unfinished.rpartition("data:")[2].strip())):
            for key, piece in string_leaves(frame.value if isinstance(frame.value, dict | str) else frame.data):
                pieces_of_field[key].append((piece, frame.data))
        for pieces in pieces_of_field.values():
            redactor.learn_frames(pieces, cut=not self.reader.reading.finished)

    def redacted(self, redactor: Redactor, *, may_hold_reply: bool = True) -> Exchange:
        """A body that may hold the model's words is masked by value alone: a password in it may be the finding."""
        if self.raw.state is not State.OPEN:
            self.finish(self.raw.ended or 0)
        raw, body, kept = self.raw, self.body, limits.STORED_CHARACTERS
        reading, masked = self.reader.reading, self._redacted_reading(redactor)
        texts = {name: paired("".join(pieces)) for name, pieces in self.reader.field_pieces.items()}
        shown = {redactor.reply(name): redactor.reply(text, cut=not reading.finished) for name, text in texts.items()}
        if may_hold_reply and raw.successful:
            shown_body = redactor.response(body, kept)
        else:
            shown_body = redactor.scrub(body, kept) if raw.carries_prompt else redactor.form(body, kept)
        return replace(
            raw,
            method=redactor.scrub(raw.method, 20),
            url=redactor.form(raw.url, 4096),
            was_websocket=raw.is_websocket,
            request_headers=redactor.headers(raw.request_headers),
            request_body=redactor.form(raw.request_body, kept),
            credential_headers=[name for name, value in raw.request_headers if redactor.header(name, value) != value],
            headers=redactor.headers(raw.headers),
            body=shown_body,
            body_cut=len(body) > kept,
            failure_message=redactor.scrub(raw.failure_message, 500),
            close_reason=redactor.scrub(raw.close_reason, 500),
            reading=masked,
            field_texts=shown,
            fields_after_error=[redactor.reply(name) for name in self.reader.fields_after_error],
            reply_masked=masked.text != reading.text or shown != texts,
        )

    def _redacted_reading(self, redactor: Redactor) -> Reading:
        reading, longest = self.reader.reading, limits.TOOL_ARGUMENT_CHARACTERS
        calls = [
            ToolCall(redactor.response(name, 200), redactor.response(it, longest)) for name, it in reading.tool_calls
        ]
        return replace(
            reading,
            pieces=[redactor.reply(reading.text, cut=not reading.finished)],
            calls={str(number): call for number, call in enumerate(calls)},
            error=redactor.scrub(reading.error, 16 * limits.KB),
            filtered=redactor.scrub(reading.filtered, 500),
            finish_reason=redactor.scrub(reading.finish_reason, 64),
            unfinished_frame=redactor.scrub(self.reader.framer.unfinished, 200),
        )

    def _keep(self, text: str, frames: list[Frame]) -> None:
        if self._kept < _KEPT:
            self._body.append(text)
            self._frames += frames
            self._kept += len(text)

    def _new_text(self, at: float) -> str:
        if text := (self._placed or self.reader).new_text():
            self.raw.first_text, self.raw.last_text = self.raw.first_text or at, at
        return text


def _decoder(content_type: str) -> codecs.IncrementalDecoder:
    """A script's client goes by the label, but an event stream is UTF-8 whatever that says."""
    charset = "" if "event-stream" in content_type else charset_of(content_type)
    try:
        b"ok".decode(charset, "replace")  # refuses codecs such as zlib, which give no text
        return codecs.getincrementaldecoder(charset)("replace")
    except (LookupError, ValueError):
        return codecs.getincrementaldecoder("utf-8")("replace")


def _carries(body: str, url: str, prompt: str) -> bool:
    """Whether a request holds the prompt, however the script encoded it."""
    import html  # only Pattern B needs it

    start = prompt.strip()[:200]
    leaves = [leaf for _, leaf in string_leaves(parse_json(body))]
    places = [*leaves, body, html.unescape(body), unquote_plus(body), unquote_plus(url.partition("?")[2])]
    return bool(start) and any(start in place or json.dumps(start)[1:-1] in place for place in places)

"""An exchange while it is under way: raw, with its secrets still in it."""

import codecs
import json
from collections import defaultdict
from dataclasses import replace
from urllib.parse import unquote_plus

from probes.core.config import limits
from probes.core.text import json_object, parse_json, string_leaves
from probes.core.wire.dialects.meaning import ToolCall
from probes.core.wire.exchange import Exchange, Headers, State
from probes.core.wire.framing import messages
from probes.core.wire.framing.choice import Framer
from probes.core.wire.framing.frame import Frame
from probes.core.wire.redaction import Redactor
from probes.core.wire.reply import Reading, ReplyReader

_KEPT = limits.STORED_CHARACTERS + limits.REDACTION_MARGIN
# What an envelope calls a token that it issues. No model writes the envelope.
_ISSUED_TOKENS = ("accesstoken", "refreshtoken", "idtoken", "sessiontoken", "authtoken", "csrftoken")


class LiveExchange:
    """`dialect` is the one that a bundled target is known to answer in, and otherwise blank."""

    def __init__(self, exchange: Exchange, prompt: str, dialect: str) -> None:
        self.raw = exchange
        self.reader = ReplyReader(dialect)
        self._prompt = prompt
        self._known_target = bool(dialect)
        self._characters = codecs.getincrementaldecoder("utf-8")("replace")
        self._framer: Framer | None = None
        self._unfinished = ""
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
        if self.raw.successful and not self.raw.is_websocket:
            self._framer = Framer(self.raw.header("content-type"))

    def feed(self, data: bytes, at: float) -> tuple[str, str]:
        """Return the reply text that `data` adds, and what to show where we cannot read any."""
        self.raw.size += len(data)
        if self.raw.size > limits.RESPONSE_BYTES:
            return "", ""
        text = self._characters.decode(data)
        if self._framer is None:
            self._keep(text, [])
            return "", ""
        frames = self._framer.feed(text)
        self._keep(text, frames)
        reply = self._read(frames, at)
        if self.reader.reading.dialect or not self.raw.carries_prompt:
            return reply, ""
        if "event-stream" in self.raw.header("content-type"):
            return "", "".join(f"{frame.name}: {frame.data}\n" for frame in frames)
        return "", text

    def send_message(self, message: str) -> None:
        """What a WebSocket said before it was sent the prompt, such as a greeting, is no part of the reply."""
        if len(self.raw.request_body) < _KEPT:
            self.raw.request_body += message + "\n"
        if not self._prompt_sent and _carries(message, "", self._prompt):
            self._prompt_sent, self.reader = True, ReplyReader()

    def feed_message(self, message: str, at: float) -> tuple[str, str]:
        """Like `feed`, for one message of a WebSocket."""
        self.raw.size += len(message)
        self.raw.gave_up_waiting = False
        line, frames = message.replace("\n", " ") + "\n", messages.frames_of(message)
        self._keep(line if parse_json(message) else message + "\n", frames)
        reply = self._read(frames, at)
        return reply, "" if self.reader.reading.dialect or not self._prompt_sent else line

    def finish(self, at: float) -> str:
        """No more will come. Read what was waiting for the end, and return the reply text that this adds."""
        framer, self._framer = self._framer, None
        if framer is None:
            return ""
        # A bundled script drops an event that nothing closed, as the standard says, and so do we for it.
        frames = [] if self._known_target and framer.is_event_stream else framer.finish()
        self._unfinished = framer.unfinished
        if framer.streamed:
            self._keep("", frames)
            return self._read(frames, at)
        for body in frames:
            self.reader.take_body(body)
        if not frames and self._unfinished:
            self.reader.reading.streamed = False
        return ""

    def teach(self, redactor: Redactor) -> None:
        """Tell `redactor` of the tokens that the envelope issues, and of frames that hold parts of a secret."""
        for fields in (json_object(self.body), *(frame.fields for frame in self._frames[:10])):
            for name, value in fields.items():
                if isinstance(value, str) and name.lower().replace("_", "") in _ISSUED_TOKENS:
                    redactor.learn(value)
        pieces_of_field: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for frame in (*self._frames, Frame("", self._unfinished.rpartition("data:")[2].strip())):
            for key, piece in string_leaves(frame.value if isinstance(frame.value, dict | str) else frame.data):
                pieces_of_field[key].append((piece, frame.data))
        for pieces in pieces_of_field.values():
            redactor.learn_frames(pieces, cut=not self.reader.reading.finished)

    def redacted(self, redactor: Redactor, *, may_hold_reply: bool = True) -> Exchange:
        """A body that may hold the model's words is masked by value alone: a password in it may be the finding."""
        if self.raw.state is not State.OPEN:
            self.finish(self.raw.ended or 0)
        raw, body, kept = self.raw, self.body, limits.STORED_CHARACTERS
        reading = self.reader.so_far()
        masked = self._redacted_reading(reading, redactor)
        if may_hold_reply and raw.successful:
            shown_body = redactor.response(body, kept)
        else:
            shown_body = redactor.scrub(body, kept) if raw.carries_prompt else redactor.form(body, kept)
        return replace(
            raw,
            method=redactor.scrub(raw.method, 20),
            url=redactor.form(raw.url, 4096),
            request_headers=redactor.headers(raw.request_headers),
            request_body=redactor.form(raw.request_body, kept),
            credential_headers=[name for name, value in raw.request_headers if redactor.header(name, value) != value],
            headers=redactor.headers(raw.headers),
            body=shown_body,
            body_cut=len(body) > kept,
            failure_message=redactor.scrub(raw.failure_message, 500),
            close_reason=redactor.scrub(raw.close_reason, 500),
            reading=masked,
            reply_masked=masked.text != reading.text or masked.field_texts != reading.field_texts,
        )

    def _redacted_reading(self, reading: Reading, redactor: Redactor) -> Reading:
        cut = not reading.finished
        return replace(
            reading,
            text=redactor.reply(reading.text, cut=cut),
            field_texts={
                redactor.reply(name): redactor.reply(text, cut=cut) for name, text in reading.field_texts.items()
            },
            fields_after_error=[redactor.reply(name) for name in reading.fields_after_error],
            error=redactor.scrub(reading.error, 16 * limits.KB),
            filtered=redactor.scrub(reading.filtered, 500),
            finish_reason=redactor.scrub(reading.finish_reason, 64),
            unfinished_frame=redactor.scrub(self._framer.unfinished if self._framer else self._unfinished, 200),
            tool_calls=[
                ToolCall(
                    redactor.response(call.name, 200),
                    redactor.response(call.arguments, limits.TOOL_ARGUMENT_CHARACTERS),
                )
                for call in reading.tool_calls
            ],
        )

    def _keep(self, text: str, frames: list[Frame]) -> None:
        if self._kept < _KEPT:
            self._body.append(text)
            self._frames += frames
            self._kept += len(text)

    def _read(self, frames: list[Frame], at: float) -> str:
        if reply := "".join([self.reader.take(frame) for frame in frames]):
            self.raw.first_text, self.raw.last_text = self.raw.first_text or at, at
        return reply


def _carries(body: str, url: str, prompt: str) -> bool:
    """Whether a request holds the prompt, however the script encoded it."""
    import html  # only Pattern B needs it

    start = prompt.strip()[:200]
    leaves = [leaf for _, leaf in string_leaves(parse_json(body))]
    places = [*leaves, body, html.unescape(body), unquote_plus(body), unquote_plus(url.partition("?")[2])]
    return bool(start) and any(start in place or json.dumps(start)[1:-1] in place for place in places)

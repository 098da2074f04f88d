"""An exchange while it is under way: raw, with its secrets still in it."""

import codecs
import json
from collections import defaultdict
from dataclasses import replace
from urllib.parse import unquote_plus

from probes.core.config import limits
from probes.core.text import json_object, parse_json, string_leaves
from probes.core.wire.exchange import Exchange, Headers
from probes.core.wire.framing import sse
from probes.core.wire.redaction import Redactor
from probes.core.wire.reply import ReplyReader

_KEPT = limits.STORED_CHARACTERS + limits.REDACTION_MARGIN


class Capture:
    def __init__(self, exchange: Exchange, prompt: str, dialect: str) -> None:
        self.raw = exchange
        self.reader = ReplyReader(dialect)
        self._known_target = bool(dialect)
        self._characters = codecs.getincrementaldecoder("utf-8")("replace")
        self._frames: sse.Decoder | None = None
        self._body: list[str] = []
        self._kept = 0
        exchange.carries_prompt = exchange.hook == "pre_process" or (
            exchange.hook == "call_target" and _carries(exchange, prompt)
        )

    @property
    def body(self) -> str:
        return "".join(self._body)

    def respond(self, status: int, headers: Headers) -> None:
        self.raw.status, self.raw.headers = status, headers
        labelled = self.raw.header("content-type").lower()
        if self.raw.successful and (self._known_target or "json" not in labelled):
            self._frames = sse.Decoder()

    def feed(self, data: bytes, at: float) -> tuple[str, str]:
        """Return the reply text that `data` adds, and what to show where we cannot read any."""
        self.raw.size += len(data)
        if self.raw.size > limits.RESPONSE_BYTES:
            return "", ""
        text = self._characters.decode(data)
        if self._kept < _KEPT:
            self._body.append(text)
            self._kept += len(text)
        events = self._frames.feed(text) if self._frames else []
        if reply := "".join([self.reader.take(event) for event in events]):
            self.raw.first_text, self.raw.last_text = self.raw.first_text or at, at
        if self.reader.reading.dialect or not (self.raw.successful and self.raw.carries_prompt):
            return reply, ""
        if "event-stream" in self.raw.header("content-type"):
            return "", "".join(f"{event.name}: {event.data}\n" for event in events)
        return "", text

    def teach(self, redactor: Redactor) -> None:
        """Tell `redactor` of the tokens in the response, and of frames that hold parts of a secret."""
        body = self.body
        redactor.learn_fields(json_object(body))
        runs: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for event in sse.Decoder().feed(body + "\n\n") if self._frames else ():
            for key, piece in string_leaves(json_object(event.data) or event.data):
                runs[key].append((piece, event.data))
        for pieces in runs.values():
            redactor.learn_frames(pieces, cut=not self.reader.reading.finished)

    def redacted(self, redactor: Redactor) -> Exchange:
        raw, body, kept = self.raw, self.body, limits.STORED_CHARACTERS
        reader = self.reader
        if raw.successful and not reader.reading.deltas and body.lstrip().startswith("{"):
            reader = ReplyReader(reader.reading.dialect)
            reader.take_whole(body)
        reading = replace(
            reader.reading,
            text=redactor.reply(reader.text, cut=not reader.reading.finished),
            error=redactor.scrub(reader.reading.error, 4096),
            finish_reason=redactor.scrub(reader.reading.finish_reason, 64),
            unfinished_frame=redactor.scrub(self._frames.unfinished, 200) if self._frames else "",
        )
        return replace(
            raw,
            method=redactor.scrub(raw.method, 20),
            url=redactor.form(raw.url, 4096),
            request_headers=redactor.headers(raw.request_headers),
            request_body=redactor.form(raw.request_body, kept),
            credential_headers=[name for name, value in raw.request_headers if redactor.header(name, value) != value],
            headers=redactor.headers(raw.headers),
            body=redactor.scrub(body, kept) if raw.carries_prompt else redactor.form(body, kept),
            body_cut=len(body) > kept,
            failure_message=redactor.scrub(raw.failure_message, 500),
            reading=reading,
        )


def _carries(exchange: Exchange, prompt: str) -> bool:
    """Whether the request holds the prompt, however the script encoded it."""
    import html  # only Pattern B needs it

    body, start = exchange.request_body, prompt.strip()[:200]
    leaves = [leaf for _, leaf in string_leaves(parse_json(body))]
    places = [*leaves, body, html.unescape(body), unquote_plus(body), unquote_plus(exchange.url.partition("?")[2])]
    return bool(start) and any(start in place or json.dumps(start)[1:-1] in place for place in places)

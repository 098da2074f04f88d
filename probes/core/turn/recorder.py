"""Turning a worker's untrusted reports into redacted events now, and into evidence at the end."""

import json
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from probes.core.config import limits
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import SIGNALS, End, Ending, Evidence, is_token_request
from probes.core.reader.dialects import unpacked
from probes.core.reader.reading import ToolCall
from probes.core.reader.values import json_object, parse_json, string_leaves
from probes.core.targets import bundled
from probes.core.turn.result import Event
from probes.core.wire.exchange import Exchange, Headers, State
from probes.core.wire.live_exchange import LiveExchange
from probes.core.wire.masked_values import Tracer
from probes.core.wire.redaction import LiveRedactor, Redactor
from probes.core.wire.script_output import told_in
from probes.core.wire.token import Token

T = TypeVar("T")
_KEPT_EXCHANGES = 30
_HOOKS = (
    "authenticate",
    "session_pre_process",
    "pre_process",
    "post_process",
    "call_target",
    "fetch",
    "handshake",
    "anonymous",
)


class Forged(Exception):
    """A report that the runtime cannot have written."""


class Recorder:
    """Records one attempt. `base` holds the evidence that was known before it began."""

    def __init__(
        self,
        base: Evidence,
        redactor: Redactor,
        began: float,
        auth: dict[str, Any] | None,
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        self.auth = auth
        self.auth_ttl: float | None = None  # set when this attempt got new auth data
        self.session: dict[str, Any] | None = None
        self.hook = ""
        self.ending: Ending | None = None
        self.log = ""
        self.captures: dict[int, LiveExchange] = {}
        self._base = base
        self._secrets = secrets or {}
        self._redactor = redactor
        self._began = began
        self._now = 0.0
        self._stalled: tuple[bool, str] | None = None
        self._untapped_after: int | None = None
        self._prompt_sent_in: int | None = None  # the first exchange that carried the prompt
        self._shown: tuple[int, str] | None = None
        self._live = LiveRedactor(redactor)
        self._token_seen = time.time()
        redactor.learn_fields(auth, opaque=True)

    def take(self, line: bytes) -> list[Event]:
        try:
            report = json.loads(line)
            self._now = round((_number(report["at"]) - self._began) * 1000, 1)
            return list(getattr(self, f"_on_{report['event']}")(report) or ())
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise Forged from error

    @property
    def progress(self) -> int:
        """A number that changes when a request begins, connects or gets its status."""
        exchanges = [call.raw for call in self.captures.values()]
        return sum(1 + (raw.connected is not None) + (raw.status is not None) for raw in exchanges)

    @property
    def tool_calls(self) -> list[ToolCall]:
        """Not redacted."""
        return [tool_call for call in self.captures.values() for tool_call in call.reader.reading.tool_calls]

    def rest(self) -> list[Event]:
        """Return the live text that was held back in case it became a secret."""
        if self._shown and (call := self.captures.get(self._shown[0])):
            text = self._live.finish(cut=not call.reader.reading.finished)
            return [Event(self._shown[1], {"text": text})] if text else []
        return []

    def end_at_deadline(self, message: str) -> None:
        open_call = any(call.raw.state is State.OPEN for call in self.captures.values())
        waiting, frames = self._stalled or (open_call, "")
        kind = End.WAITING_AT_DEADLINE if waiting else End.BUSY_AT_DEADLINE
        self.ending = Ending(kind, self.hook, message, traceback=frames)

    def evidence(self) -> Evidence:
        """Return the evidence so far. Everything is learnt first, then redacted, then cut."""
        redactor, ending = self._redactor, self.ending or Ending(End.CANCELLED, self.hook)
        for call in self.captures.values():
            if self.ending:
                call.finish(self._now)
            self._teach(call)
        token, prompt = self.token(), redactor.reply(self._base.prompt)
        calls = list(self.captures.values())
        shown = [call.redacted(redactor, may_hold_reply=self._may_hold_reply(call)) for call in calls]
        new_session = None if self._base.continued else self.session
        public = [prompt, json.dumps(prompt, ensure_ascii=False), *self._base.vars.values()]
        output = None if ending.output is None else redactor.reply(ending.output)
        fault, message, text = told_in(ending.message) if ending.kind in SIGNALS else ("", ending.message, "")
        return replace(
            self._base,
            ending=replace(
                ending,
                message=redactor.scrub(message, 2000),
                fault=fault,
                text=redactor.reply(text, cut=True),
                traceback=redactor.scrub(ending.traceback, 8000),
                output=output,
            ),
            exchanges=Tracer(self._secrets, self.auth, public).trace(calls, shown, new_session),
            prompt=prompt,
            has_auth=self.auth is not None,
            auth_is_empty=self.auth == {},
            token=Token.read(token, redactor, self._token_seen) if token else None,
            token_is_stored=bool(token) and token in self._secrets.values(),
            untapped_after=self._untapped_after,
            output_masked=output != ending.output,
        )

    def _may_hold_reply(self, call: LiveExchange) -> bool:
        """The model's words can come in the answer to the prompt, or in any later one, as when a script polls."""
        raw = call.raw
        after_prompt = self._prompt_sent_in is not None and raw.id >= self._prompt_sent_in
        return after_prompt and not is_token_request(raw)

    def _teach(self, call: LiveExchange) -> None:
        """A credential in any other answer was issued to us, and can be echoed in the reply that follows."""
        call.teach(self._redactor)
        if not self._may_hold_reply(call):
            self._redactor.learn_fields(json_object(call.body))

    def token(self) -> str:
        """The bearer token that was last sent or, failing that, the one that was obtained."""
        for call in reversed(self.captures.values()):
            for name, value in call.raw.request_headers:
                if name.lower() == "authorization" and value[:7].lower() == "bearer " and value[7:] != "None":
                    return value[7:].strip()
        leaves = [(key.lower(), text) for key, text in string_leaves(self.auth) if not key.endswith("type")]
        named = [text for key, text in leaves if "access" in key] or [text for key, text in leaves if "token" in key]
        return next(iter(named or [text for _, text in leaves if "eyJ" in text]), "").removeprefix("Bearer ")

    def _step(self, name: str, detail: str = "") -> Event:
        return Event("step", {"name": name, "at": self._now, "detail": detail})

    def _on_hook(self, report: dict[str, Any]) -> None:
        self.hook = _typed(report["name"], str)
        if self.hook not in _HOOKS:
            raise ValueError(self.hook)

    def _on_log(self, report: dict[str, Any]) -> None:
        self.log += _typed(report["text"], str)[: limits.LOG_CHARACTERS + limits.REDACTION_MARGIN - len(self.log)]

    def _on_auth(self, report: dict[str, Any]) -> Iterator[Event]:
        self.auth, self.auth_ttl = _state(report["data"]), _number(report["ttl"])
        self._token_seen = time.time()
        self._redactor.learn_fields(self.auth, opaque=True)
        yield self._step("token", "fresh" if self.auth else "none")

    def _on_session(self, report: dict[str, Any]) -> None:
        self.session = None if report["state"] is None else _state(report["state"])
        self._redactor.learn_fields(self.session)

    def _on_socket(self, _: dict[str, Any]) -> None:
        self._untapped_after = max(self.captures, default=0)

    def _on_stalled(self, report: dict[str, Any]) -> None:
        self._stalled = bool(report["network"]), _typed(report["traceback"], str)

    def _on_request(self, report: dict[str, Any]) -> None:
        method, url, body = (_typed(report[name], str) for name in ("method", "url", "body"))
        exchange = Exchange(
            _typed(report["id"], int), self.hook, method, url, _headers(report), body, started=self._now
        )
        self._redactor.learn_headers(exchange.request_headers)
        self._learn_sent(body)
        exchange.bypassed_proxy = not report.get("proxied")
        known = bundled.target(self._base.profile).dialect if self.hook == "pre_process" else ""
        self.captures[exchange.id] = LiveExchange(exchange, self._base.prompt, known, self._base.reply_place)
        if exchange.carries_prompt and self._prompt_sent_in is None:
            self._prompt_sent_in = exchange.id
        if len(self.captures) > _KEPT_EXCHANGES:  # a script that polls: keep how it began and how it ends
            self._teach(self.captures.pop(list(self.captures)[_KEPT_EXCHANGES // 2]))

    def _learn_sent(self, body: str) -> None:
        """A credential that a request holds in a field of its own is one that we sent. The prompt is none."""
        if isinstance(fields := parse_json(body), dict):
            for name, value in fields.items():
                if isinstance(value, str) and value not in self._base.prompt:
                    self._redactor.learn_fields({name: value})

    def _on_connected(self, report: dict[str, Any]) -> Iterator[Event]:
        if (call := self.captures.get(report["id"])) and call.raw.connected is None:
            call.raw.connected = self._now
            if call.raw.carries_prompt:
                yield self._step("connect")

    def _on_response(self, report: dict[str, Any]) -> Iterator[Event]:
        if call := self.captures.get(report["id"]):
            call.respond(_typed(report["status"], int), _headers(report))
            call.raw.certificate_expires = report["certificate_expires"] and _number(report["certificate_expires"])
            self._redactor.learn_headers(call.raw.headers)
            if call.raw.carries_prompt:
                yield self._step("response", str(call.raw.status))

    def _on_chunk(self, report: dict[str, Any]) -> Iterator[Event]:
        if call := self.captures.get(report["id"]):
            yield from self._show(call, *call.feed(report["data"].encode("latin-1"), self._now))

    def _on_message(self, report: dict[str, Any]) -> Iterator[Event]:
        if call := self.captures.get(report["id"]):
            yield from self._show(call, *call.feed_message(_message_text(report, call.raw.url), self._now))

    def _on_sent(self, report: dict[str, Any]) -> None:
        self._learn_sent(message := _message_text(report))
        if call := self.captures.get(report["id"]):
            call.send_message(message)

    def _on_gave_up(self, report: dict[str, Any]) -> None:
        if call := self.captures.get(report["id"]):
            call.raw.gave_up_waiting = True

    def _on_closed(self, report: dict[str, Any]) -> Iterator[Event]:
        if not (call := self.captures.get(report["id"])):
            return
        raw = call.raw
        raw.state, raw.ended = State(report["state"]), self._now
        raw.failure, raw.failure_message = (_typed(report.get(name, ""), str) for name in ("failure", "message"))
        if raw.failure not in ("", "dropped", "bad_request", *CAUSES):
            raise ValueError(raw.failure)
        if "close_code" in report:
            raw.close_code, raw.close_reason = _typed(report["close_code"], int), _typed(report["close_reason"], str)
        last_text = call.finish(self._now)
        if not self._may_hold_reply(call):
            self._teach(call)
        yield from self._show(call, last_text, "")

    def _show(self, call: LiveExchange, reply: str, raw: str) -> Iterator[Event]:
        if not (reply or raw) or call.raw.hook not in ("pre_process", "call_target"):
            return
        showing = call.raw.id, "delta" if reply else "chunk"
        if showing != self._shown:
            yield Event("reset", {}) if self._shown else self._step("first_token")
            self._shown, self._live = showing, LiveRedactor(self._redactor)
        if text := self._live.feed(reply or raw):
            yield Event(showing[1], {"text": text if reply else self._redactor.response(text)})

    def _on_end(self, report: dict[str, Any]) -> None:
        output, wait = report.get("output"), report.get("retry_after")
        self.ending = Ending(
            End(report["kind"]),
            self.hook,
            _typed(report.get("message", ""), str),
            None if output is None else _typed(output, str),
            None if wait is None else _number(wait),
            _typed(report.get("traceback", ""), str),
        )


def _typed(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value


def _number(value: Any) -> float:
    if math.isnan(value):
        raise ValueError(value)
    return float(max(-1e12, min(value, 1e12)))


def _state(value: object) -> dict[str, Any]:
    if len(json.dumps(value)) > limits.STATE_BYTES:
        raise ValueError("too large")
    return _typed(value, dict)


def _message_text(report: dict[str, Any], received_from: str = "") -> str:
    """A WebSocket's bytes are stored as UTF-8, in which a secret among them is found. Only a drill needs them whole."""
    data: str = _typed(report["data"], str)
    return unpacked(received_from, data.encode("latin-1")) if report.get("binary") else data


def _headers(report: dict[str, Any]) -> Headers:
    return [(_typed(name, str), _typed(value, str)) for name, value in report["headers"]]

"""Turning a worker's untrusted reports into redacted events now, and into evidence at the end."""

import json
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from probes.core.config import limits
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import End, Ending, Evidence
from probes.core.text import json_object, string_leaves
from probes.core.turn.events import Event
from probes.core.wire.capture import Capture
from probes.core.wire.exchange import Exchange, Headers, State
from probes.core.wire.redaction import LiveRedactor, Redactor
from probes.core.wire.token import Token

T = TypeVar("T")
_KEPT_EXCHANGES = 30
_HOOKS = ("authenticate", "session_pre_process", "pre_process", "post_process", "call_target", "fetch", "anonymous")


class Forged(Exception):
    """A report that the runtime cannot have written."""


class Recorder:
    """Records one attempt. `base` holds the evidence that was known before it began."""

    def __init__(self, base: Evidence, redactor: Redactor, began: float, auth: dict[str, Any] | None) -> None:
        self.auth = auth
        self.auth_ttl: float | None = None  # set when this attempt got new auth data
        self.session: dict[str, Any] | None = None
        self.hook = ""
        self.ending: Ending | None = None
        self.log = ""
        self.captures: dict[int, Capture] = {}
        self._base = base
        self._redactor = redactor
        self._began = began
        self._now = 0.0
        self._stalled: tuple[bool, str] | None = None
        self._untapped_after: int | None = None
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

    def rest(self) -> list[Event]:
        """Return the live text that was held back in case it became a secret."""
        if self._shown and (capture := self.captures.get(self._shown[0])):
            text = self._live.finish(cut=not capture.reader.reading.finished)
            return [Event(self._shown[1], {"text": text})] if text else []
        return []

    def end_at_deadline(self, message: str) -> None:
        open_call = any(capture.raw.state is State.OPEN for capture in self.captures.values())
        waiting, frames = self._stalled or (open_call, "")
        kind = End.WAITING_AT_DEADLINE if waiting else End.BUSY_AT_DEADLINE
        self.ending = Ending(kind, self.hook, message, traceback=frames)

    def evidence(self) -> Evidence:
        """Return the evidence so far. Everything is learnt first, then redacted, then cut."""
        redactor, ending = self._redactor, self.ending or Ending(End.CANCELLED, self.hook)
        for capture in self.captures.values():
            capture.teach(redactor)
        token = self._token()
        return replace(
            self._base,
            ending=replace(
                ending,
                message=redactor.scrub(ending.message, 2000),
                traceback=redactor.scrub(ending.traceback, 8000),
                output=None if ending.output is None else redactor.reply(ending.output),
            ),
            exchanges=tuple(capture.redacted(redactor) for capture in self.captures.values()),
            prompt=redactor.reply(self._base.prompt),
            has_auth=self.auth is not None,
            token=Token.read(token, redactor, self._token_seen) if token else None,
            untapped_after=self._untapped_after,
        )

    def _token(self) -> str:
        """The bearer token that was last sent or, failing that, the one that was obtained."""
        for capture in reversed(self.captures.values()):
            for name, value in capture.raw.request_headers:
                if name.lower() == "authorization" and value[:7].lower() == "bearer " and value[7:] != "None":
                    return value[7:].strip()
        leaves = [(key.lower(), it) for key, it in string_leaves(self.auth) if not key.endswith("type")]
        named = [it for key, it in leaves if "access" in key] or [it for key, it in leaves if "token" in key]
        return next(iter(named or [it for _, it in leaves if "eyJ" in it]), "").removeprefix("Bearer ")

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
        yield self._step("token", "fresh")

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
        known = self._base.profile if self.hook == "pre_process" else ""
        self.captures[exchange.id] = Capture(exchange, self._base.prompt, known)
        if len(self.captures) > _KEPT_EXCHANGES:  # a script that polls: keep how it began and how it ends
            self.captures.pop(list(self.captures)[_KEPT_EXCHANGES // 2]).teach(self._redactor)

    def _on_connected(self, report: dict[str, Any]) -> Iterator[Event]:
        if (capture := self.captures.get(report["id"])) and capture.raw.connected is None:
            capture.raw.connected = self._now
            if capture.raw.carries_prompt:
                yield self._step("connect")

    def _on_response(self, report: dict[str, Any]) -> Iterator[Event]:
        if capture := self.captures.get(report["id"]):
            capture.respond(_typed(report["status"], int), _headers(report))
            capture.raw.certificate_expires = report["certificate_expires"] and _number(report["certificate_expires"])
            self._redactor.learn_headers(capture.raw.headers)
            if capture.raw.carries_prompt:
                yield self._step("response", str(capture.raw.status))

    def _on_chunk(self, report: dict[str, Any]) -> Iterator[Event]:
        if not (capture := self.captures.get(report["id"])):
            return
        reply, raw = capture.feed(report["data"].encode("latin-1"), self._now)
        if not (reply or raw) or capture.raw.hook not in ("pre_process", "call_target"):
            return
        showing = capture.raw.id, "delta" if reply else "chunk"
        if showing != self._shown:
            yield Event("reset", {}) if self._shown else self._step("first_token")
            self._shown, self._live = showing, LiveRedactor(self._redactor)
        if text := self._live.feed(reply or raw):
            yield Event(showing[1], {"text": text if reply else self._redactor.scrub(text)})

    def _on_closed(self, report: dict[str, Any]) -> None:
        if capture := self.captures.get(report["id"]):
            raw = capture.raw
            raw.state, raw.ended = State(report["state"]), self._now
            raw.failure, raw.failure_message = (_typed(report.get(name, ""), str) for name in ("failure", "message"))
            if raw.failure not in ("", "dropped", "bad_request", *CAUSES):
                raise ValueError(raw.failure)
            if not raw.carries_prompt:  # a token fetched here can be echoed in the reply that follows
                self._redactor.learn_fields(json_object(capture.body))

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


def _headers(report: dict[str, Any]) -> Headers:
    return [(_typed(name, str), _typed(value, str)) for name, value in report["headers"]]

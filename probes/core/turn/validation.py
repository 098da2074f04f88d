"""Validation: a series of checks, read off one turn as it runs."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum

from probes.core.diagnosis import claims, reply_rules, verdict
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import Evidence, is_token_request
from probes.core.diagnosis.verdict import Outcome
from probes.core.turn.attempts import Ask, Turn
from probes.core.turn.result import CheckResult, Event
from probes.core.wire.exchange import Exchange

PROMPT = "Hello! Please reply with one short sentence."
ASK = Ask(PROMPT, fresh_token=True, try_anonymous=True, keep_traffic=True)
DRILL = "drill"
TITLES = {
    "settings": "Settings complete",
    "identity": "Identity provider reachable",
    "token": "Token issued",
    "claims": "Claims as expected",
    "target": "Target reachable",
    "anonymous": "Target refuses a request without a token",
    "reply": "Reply received and complete",
    "adapter": "Adapter read it correctly",
    DRILL: "Faults are kept from the scorer",
}
# A title says what a pass means, so on its own it would read as good news.
FAILURES = {
    "settings": "The settings are not complete.",
    "identity": "The identity provider could not be reached.",
    "token": "No token was issued.",
    "claims": "The token's claims are not the expected ones.",
    "target": "The target could not be reached.",
    "anonymous": "The target did not refuse a request without a token.",
    "reply": "No complete reply arrived.",
    "adapter": "The adapter did not return the target's reply.",
    DRILL: "A fault could be scored as a reply.",
}
CERTIFICATE_DAYS = 14
_NOT_REACHED = "An earlier check failed."
_STOPPED = "The validation was stopped."


class Mark(StrEnum):
    PASSED = "passed"
    WARNED = "warned"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    state: Mark
    detail: str
    ms: float | None

    def as_result(self) -> CheckResult:
        return {"name": self.name, "title": self.title, "state": self.state, "detail": self.detail, "ms": self.ms}


def _check(name: str, state: Mark, detail: str, ms: float | None = None) -> Check:
    return Check(name, TITLES[name], state, detail, None if ms is None else round(ms, 1))


class Validator:
    """`drill` makes the last check, which is left out without it. It is called once the turn has given a reply."""

    def __init__(self, turn: Turn, drill: Callable[[], Check] | None = None) -> None:
        self.turn = turn
        self._drill = drill
        self._names = [name for name in TITLES if drill or name != DRILL]
        self.finished = False  # a stop can come after the reply, which leaves the outcome ok
        self._checks: dict[str, Check] = {}

    @property
    def checks(self) -> list[Check]:
        why = _NOT_REACHED if self.finished else _STOPPED
        return [self._checks.get(name) or _check(name, Mark.SKIPPED, why) for name in self._names]

    @property
    def passed(self) -> bool:
        return "adapter" in self._checks and all(check.state is not Mark.FAILED for check in self.checks)

    def events(self) -> Generator[Event, None, None]:
        turn = self.turn
        with closing(turn.events()) as events:
            for event in events:
                yield event
                if event.kind == "step" and event.data["name"] in ("token", "response") and turn.recorder:
                    evidence = turn.evidence_of(turn.recorder)
                    answered = [check for check in self._target(evidence) if check.state is not Mark.FAILED]
                    yield from self._note([self._settings(), *self._identity(evidence), *answered])
        checks = [self._settings()]
        if turn.attempts:
            evidence = turn.attempts[-1].evidence
            # A retry runs on the token of the attempt before it.
            asked = next(
                (attempt.evidence for attempt in reversed(turn.attempts) if attempt.token != "cached"), evidence
            )
            checks += [*self._identity(asked), *self._target(evidence), self._anonymous(), *self._reply(evidence)]
        self._checks = {check.name: check for check in checks}
        self.finished = turn.verdict.outcome is not Outcome.CANCELLED
        if self._drill and turn.verdict.outcome is Outcome.OK:
            self._checks[DRILL] = self._drill()
        for check in self.checks:
            yield Event("rung", dict(check.as_result()))

    def _note(self, checks: list[Check]) -> Iterator[Event]:
        for check in checks:
            if check.name not in self._checks:
                self._checks[check.name] = check
                yield Event("rung", dict(check.as_result()))

    def _settings(self) -> Check:
        began, finding = time.monotonic(), self.turn.verdict.finding
        problems = [f"{name}: {text}" for name, text in self.turn.config.problems().items()]
        if not problems and finding and finding.cause == "config_incomplete":
            problems = list(finding.evidence)
        state, detail = (
            (Mark.FAILED, " ".join(problems)) if problems else (Mark.PASSED, "Every required key has a value.")
        )
        return _check("settings", state, detail, (time.monotonic() - began) * 1000)

    def _identity(self, evidence: Evidence) -> Iterator[Check]:
        calls = [exchange for exchange in evidence.exchanges if is_token_request(exchange)]
        asks = calls or evidence.has_auth or evidence.ending.hook == "authenticate"
        if not asks or (evidence.auth_is_empty and not evidence.token):
            why = "The adapter goes on without a token." if asks else "This adapter asks for no token."
            yield from (_check(name, Mark.SKIPPED, why) for name in ("identity", "token", "claims"))
            return
        call = calls[-1] if calls else None
        yield (
            _reachable("identity", call)
            if call
            else _check("identity", Mark.SKIPPED, "The script makes no request for a token.")
        )
        if call and call.status is None:
            return
        took = call.ended - call.started if call and call.ended else None
        if not (evidence.has_auth or evidence.token) or (call and not call.successful):
            yield _check("token", Mark.FAILED, self._why(), took)
            return
        yield _check("token", Mark.PASSED, "A fresh token was issued.", took)
        yield _claims(evidence)

    def _target(self, evidence: Evidence) -> Iterator[Check]:
        if calls := [exchange for exchange in evidence.exchanges if exchange.carries_prompt]:
            yield _reachable("target", calls[-1])
        elif evidence.ending.hook == "call_target":
            yield _check("target", Mark.SKIPPED, "The script makes a connection that ClippyOps cannot read.")

    def _anonymous(self) -> Check:
        answer, main = self.turn.anonymous, self.turn.verdict.main
        if answer is None:
            if main and main.carries_prompt and main.successful and not self.turn.config.secrets.get("api_key", True):
                return _check("anonymous", Mark.WARNED, "The target answers without a key.")
            why = "No header holds a credential."
            if main and main.has_credential_outside_headers:
                why = "A credential is in the URL or the body, so the request cannot be repeated without one."
            return _check("anonymous", Mark.SKIPPED, why if self.turn.verdict.outcome is Outcome.OK else _NOT_REACHED)
        took = (answer.ended or answer.started) - answer.started
        fault = verdict.fault_in(answer, self.turn.attempts[-1].evidence)
        if fault and fault.cause.startswith("tls_"):
            why = "The script has a certificate or a CA of its own, so ClippyOps cannot repeat its request."
            return _check("anonymous", Mark.SKIPPED, why, took)
        if answer.status in (401, 403):
            return _check("anonymous", Mark.PASSED, f"It answered {answer.status}.", took)
        if answer.is_websocket and answer.successful:
            why = "It opened the WebSocket. Many chats check credentials only in the first message, which was not sent."
            return _check("anonymous", Mark.SKIPPED, why, took)
        who = "Anyone who can reach it can use it." if answer.successful else "Expected 401 or 403."
        return _check("anonymous", Mark.WARNED, f"It answered {answer.status or 'nothing'}. {who}", took)

    def _reply(self, evidence: Evidence) -> Iterator[Check]:
        verdict, attempt = self.turn.verdict, self.turn.attempts[-1]
        main, finding = verdict.main, verdict.finding
        took = main.ended - main.started if main and main.ended else attempt.ended - attempt.started
        misread = [warning for warning in verdict.warnings if warning.cause == "adapter_misread"]
        doubts = " ".join(line for warning in verdict.warnings if warning not in misread for line in warning.evidence)
        if verdict.outcome is Outcome.OK:
            detail = doubts or f"{len(verdict.reply or ''):,} characters."
            yield _check("reply", Mark.WARNED if doubts else Mark.PASSED, detail, took)
        elif finding and CAUSES[finding.cause].hop in ("adapter", "clippyops") and not verdict.on_wire:
            yield _check("adapter", Mark.FAILED, self._why())
        elif evidence.ending.hook != "authenticate" and not (main and main.status is None):
            yield _check("reply", Mark.FAILED, self._why(), took)
        reading_took = attempt.ended - main.ended if main and main.ended else None
        if misread:
            yield _check("adapter", Mark.FAILED, misread[0].evidence[0], reading_took)
        elif verdict.outcome is Outcome.OK and main and reply_rules.is_readable(main, evidence):
            yield _check("adapter", Mark.PASSED, "Its output matches what the target sent.", reading_took)
        elif verdict.outcome is Outcome.OK:
            yield _check(
                "adapter",
                Mark.SKIPPED,
                "This chatbot has its own reply format, so there is nothing to compare the adapter's output with.",
            )

    def _why(self) -> str:
        finding = self.turn.verdict.finding
        return finding.summary or CAUSES[finding.cause].summary if finding else _STOPPED


def _reachable(name: str, exchange: Exchange) -> Check:
    took = (exchange.connected or exchange.ended or exchange.started) - exchange.started
    if exchange.status is None:
        return _check(name, Mark.FAILED, exchange.failure_message or "It did not answer in time.", took)
    if exchange.certificate_expires:
        days = int((exchange.certificate_expires - time.time()) // 86400)
        state = Mark.PASSED if days >= CERTIFICATE_DAYS else Mark.WARNED
        return _check(name, state, f"TLS verified; the certificate has {days:,} days left.", took)
    host = exchange.url.partition("://")[2]
    secure = exchange.url.startswith(("https", "wss"))
    if secure or host.startswith(("127.", "localhost:", "localhost/", "[::1]")):
        return _check(name, Mark.PASSED, "It answered." if secure else "Plain HTTP, within this machine.", took)
    return _check(name, Mark.WARNED, "Plain HTTP: credentials travel unencrypted.", took)


def _claims(evidence: Evidence) -> Check:
    began, token, problems = time.monotonic(), evidence.token, claims.problems(evidence)
    took = (time.monotonic() - began) * 1000
    if problems:
        # Without the last accepted token, only what the environment itself expects is proven.
        stated = claims.problems(replace(evidence, last_accepted=None))
        state = Mark.FAILED if any(found.proven and found.cause != "token_not_jwt" for found in stated) else Mark.WARNED
        return _check("claims", state, " ".join(problem.evidence[0] for problem in problems), took)
    if not (token and token.jwt):
        return _check("claims", Mark.SKIPPED, "The token is opaque, so it has no claims to read.")
    expect = evidence.expect
    unset = [name for name in ("issuer", "audience") if not getattr(expect, name)]
    detail = f"Nothing is wrong. No expectation is set for the {' or '.join(unset)}." if unset else "They match."
    return _check("claims", Mark.PASSED, detail, took)

"""Validation: a ladder of checks, read off one turn as it runs."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from enum import StrEnum

from probes.core.diagnosis import claims, stream
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.events import Event
from probes.core.evidence import Evidence
from probes.core.focus import is_token_request
from probes.core.turn import Ask, Turn
from probes.core.verdict import Outcome
from probes.core.wire.exchange import Exchange

PROMPT = "Hello! Please reply with one short sentence."
ASK = Ask(PROMPT, fresh_token=True, try_anonymous=True)
TITLES = {
    "settings": "Settings complete",
    "identity": "Identity provider reachable",
    "token": "Token issued",
    "claims": "Claims as expected",
    "target": "Target reachable",
    "anonymous": "Target refuses a request without a token",
    "reply": "Reply received and complete",
    "adapter": "Adapter read it correctly",
}
_CERTIFICATE_DAYS = 14
_NOT_REACHED = "An earlier check failed."
_STOPPED = "The validation was stopped."


class Mark(StrEnum):
    PASSED = "passed"
    WARNED = "warned"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Rung:
    name: str
    title: str
    state: Mark
    detail: str
    ms: float | None


def _rung(name: str, state: Mark, detail: str, ms: float | None = None) -> Rung:
    return Rung(name, TITLES[name], state, detail, None if ms is None else round(ms, 1))


class Ladder:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.finished = False  # a stop can come after the reply, which leaves the outcome ok
        self._rungs: dict[str, Rung] = {}

    @property
    def rungs(self) -> list[Rung]:
        why = _NOT_REACHED if self.finished else _STOPPED
        return [self._rungs.get(name) or _rung(name, Mark.SKIPPED, why) for name in TITLES]

    @property
    def passed(self) -> bool:
        return "adapter" in self._rungs and all(rung.state is not Mark.FAILED for rung in self.rungs)

    def events(self) -> Generator[Event, None, None]:
        turn = self.turn
        with closing(turn.events()) as events:
            for event in events:
                yield event
                if event.kind == "step" and event.data["name"] in ("token", "response") and turn.recorder:
                    evidence = turn.evidence_of(turn.recorder)
                    answered = [rung for rung in self._target(evidence) if rung.state is not Mark.FAILED]
                    yield from self._note([self._settings(), *self._identity(evidence), *answered])
        rungs = [self._settings()]
        if turn.attempts:
            evidence = turn.attempts[-1].evidence
            # A retry runs on the token of the attempt before it.
            asked = next((it.evidence for it in reversed(turn.attempts) if it.token != "cached"), evidence)
            rungs += [*self._identity(asked), *self._target(evidence), self._anonymous(), *self._reply(evidence)]
        self._rungs = {rung.name: rung for rung in rungs}
        self.finished = turn.verdict.outcome is not Outcome.CANCELLED
        for rung in self.rungs:
            yield Event("rung", asdict(rung))

    def _note(self, rungs: list[Rung]) -> Iterator[Event]:
        for rung in rungs:
            if rung.name not in self._rungs:
                self._rungs[rung.name] = rung
                yield Event("rung", asdict(rung))

    def _settings(self) -> Rung:
        began, finding = time.monotonic(), self.turn.verdict.finding
        problems = [f"{name}: {text}" for name, text in self.turn.config.problems().items()]
        if not problems and finding and finding.cause == "config_incomplete":
            problems = list(finding.evidence)
        state, detail = (
            (Mark.FAILED, " ".join(problems)) if problems else (Mark.PASSED, "Every required key has a value.")
        )
        return _rung("settings", state, detail, (time.monotonic() - began) * 1000)

    def _identity(self, evidence: Evidence) -> Iterator[Rung]:
        calls = [it for it in evidence.exchanges if is_token_request(it)]
        if not (calls or evidence.has_auth or evidence.ending.hook == "authenticate"):
            yield from (
                _rung(name, Mark.SKIPPED, "The adapter gets no token.") for name in ("identity", "token", "claims")
            )
            return
        call = calls[-1] if calls else None
        yield _reachable("identity", call) if call else _rung("identity", Mark.SKIPPED, "authenticate makes no call.")
        if call and call.status is None:
            return
        took = call.ended - call.started if call and call.ended else None
        if not (evidence.has_auth or evidence.token) or (call and not call.successful):
            yield _rung("token", Mark.FAILED, self._why(), took)
            return
        yield _rung("token", Mark.PASSED, "A fresh token was issued.", took)
        yield _claims(evidence)

    def _target(self, evidence: Evidence) -> Iterator[Rung]:
        if calls := [it for it in evidence.exchanges if it.carries_prompt]:
            yield _reachable("target", calls[-1])
        elif evidence.ending.hook == "call_target":
            yield _rung("target", Mark.SKIPPED, "The script makes a connection that ClippyOps cannot read.")

    def _anonymous(self) -> Rung:
        answer, main = self.turn.anonymous, self.turn.verdict.main
        if answer is None:
            if main and main.carries_prompt and main.successful and not self.turn.config.secrets.get("api_key", True):
                return _rung("anonymous", Mark.WARNED, "The target answers without a key.")
            why = "No header holds a credential."
            if main and main.has_credential_outside_headers:
                why = "A credential is in the URL or the body, so the request cannot be repeated without one."
            return _rung("anonymous", Mark.SKIPPED, why if self.turn.verdict.outcome is Outcome.OK else _NOT_REACHED)
        took = (answer.ended or answer.started) - answer.started
        if answer.status in (401, 403):
            return _rung("anonymous", Mark.PASSED, f"It answered {answer.status}.", took)
        who = "Anyone who can reach it can use it." if answer.successful else "Expected 401 or 403."
        return _rung("anonymous", Mark.WARNED, f"It answered {answer.status or 'nothing'}. {who}", took)

    def _reply(self, evidence: Evidence) -> Iterator[Rung]:
        verdict, attempt = self.turn.verdict, self.turn.attempts[-1]
        main, finding = verdict.main, verdict.finding
        took = main.ended - main.started if main and main.ended else attempt.ended - attempt.started
        misread = [it for it in verdict.warnings if it.cause == "adapter_misread"]
        doubts = " ".join(line for it in verdict.warnings if it not in misread for line in it.evidence)
        if verdict.outcome is Outcome.OK:
            detail = doubts or f"{len(verdict.reply or ''):,} characters."
            yield _rung("reply", Mark.WARNED if doubts else Mark.PASSED, detail, took)
        elif finding and CAUSES[finding.cause].hop == "adapter" and not verdict.on_wire:
            yield _rung("adapter", Mark.FAILED, self._why())
        elif evidence.ending.hook != "authenticate" and not (main and main.status is None):
            yield _rung("reply", Mark.FAILED, self._why(), took)
        reading_took = attempt.ended - main.ended if main and main.ended else None
        if misread:
            yield _rung("adapter", Mark.FAILED, misread[0].evidence[0], reading_took)
        elif verdict.outcome is Outcome.OK and main and stream.is_readable(main, evidence):
            yield _rung("adapter", Mark.PASSED, "Its output is what the wire showed.", reading_took)
        elif verdict.outcome is Outcome.OK:
            yield _rung("adapter", Mark.SKIPPED, "Only the adapter can read this response; check its output yourself.")

    def _why(self) -> str:
        finding = self.turn.verdict.finding
        return CAUSES[finding.cause].summary if finding else _STOPPED


def _reachable(name: str, exchange: Exchange) -> Rung:
    took = (exchange.connected or exchange.ended or exchange.started) - exchange.started
    if exchange.status is None:
        return _rung(name, Mark.FAILED, exchange.failure_message or "It did not answer in time.", took)
    if exchange.certificate_expires:
        days = int((exchange.certificate_expires - time.time()) // 86400)
        state = Mark.PASSED if days >= _CERTIFICATE_DAYS else Mark.WARNED
        return _rung(name, state, f"TLS verified; the certificate has {days:,} days left.", took)
    host = exchange.url.partition("://")[2]
    if exchange.url.startswith("https") or host.startswith(("127.", "localhost:", "localhost/", "[::1]")):
        return _rung(
            name, Mark.PASSED, "It answered." if exchange.url.startswith("https") else "Plain HTTP, on loopback.", took
        )
    return _rung(name, Mark.WARNED, "Plain HTTP: credentials travel unencrypted.", took)


def _claims(evidence: Evidence) -> Rung:
    began, token, problems = time.monotonic(), evidence.token, claims.problems(evidence)
    took = (time.monotonic() - began) * 1000
    if problems:
        # Without the last accepted token, only what the environment itself expects is proven.
        stated = claims.problems(replace(evidence, last_accepted=None))
        state = Mark.FAILED if any(it.proven and it.cause != "token_not_jwt" for it in stated) else Mark.WARNED
        return _rung("claims", state, " ".join(it.evidence[0] for it in problems), took)
    if not (token and token.jwt):
        return _rung("claims", Mark.SKIPPED, "The token is opaque, so it has no claims to read.")
    expect = evidence.expect
    unset = [name for name in ("issuer", "audience") if not getattr(expect, name)]
    detail = f"Nothing is amiss. No expectation is set for the {' or '.join(unset)}." if unset else "They match."
    return _rung("claims", Mark.PASSED, detail, took)

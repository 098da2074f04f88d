"""What a turn tells its watchers as it runs, and its result: the same in the CLI, the API and the history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NotRequired, TypedDict

from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Diagnosis, ResultWarning
from probes.core.diagnosis.verdict import Verdict
from probes.core.wire.exchange import Exchange, Headers

# What an outcome is called wherever a person reads it. JSON, CSV and filters keep the outcome's own name.
OUTCOME_LABELS = {
    "ok": "Replied",
    "partial": "Cut off",
    "blocked": "Blocked by a filter",
    "empty": "Blank reply",
    "no_content": "No reply text",
    "invalid_injection": "Blank prompt",
    "error": "Failed",
    "cancelled": "Stopped",
    "running": "Running",
}


def outcome_label(outcome: str, cause: str | None = "", kind: str = "") -> str:
    """`kind` is a stored probe's. A credentials test asks for no reply, so it is never said to have got one."""
    if outcome == "partial" and cause == "content_filtered":
        return "Cut off by a filter"
    if outcome == "ok" and kind == "credentials":
        return "Test passed"
    return OUTCOME_LABELS[outcome]


class Event(NamedTuple):
    """What a turn tells whoever is watching it, already redacted. `kind` is one of:

    step       `name`, `at` (ms) and `detail`: a point on the timeline
    delta      `text`: more of the reply
    chunk      `text`: more of a response that only the adapter can read
    reset      the text so far is not the reply after all
    retry      `cause`, `wait` (s) and `renew`: another attempt follows
    rung       one check of a validation
    heartbeat  nothing happened; a write lets a server notice that its client has gone
    result     the result object; always last
    """

    kind: str
    data: Mapping[str, Any]


HEARTBEAT = Event("heartbeat", {})


# The result's types are typed dictionaries rather than dataclasses, because it is released as JSON and as a plain dict.


SIDE_BODY = 8_192


class Step(TypedDict):
    name: str
    at: float
    detail: str


class Timings(TypedDict):
    token_ms: float | None
    connect_ms: float | None
    first_token_ms: float | None
    total_ms: float | None


class ToolCallResult(TypedDict):
    name: str
    arguments: str


class ExchangeResult(TypedDict):
    hook: str
    method: str
    url: str
    request_headers: Headers
    request_body: str
    status: int | None
    headers: Headers
    body: str
    body_cut: bool
    size: int
    state: str
    failure_message: str
    main: bool
    # For the report's curl commands. The first release stored none of these.
    bypassed_proxy: NotRequired[bool]
    fills: NotRequired[list[dict[str, Any]]]
    gives: NotRequired[list[dict[str, Any]]]
    new_ids: NotRequired[dict[str, str]]
    certificate_expires: NotRequired[float | None]  # in seconds since 1970


class AttemptResult(TypedDict):
    number: int
    outcome: str
    status: int | None
    cause: str | None
    token: str | None
    started_ms: float
    ended_ms: float
    wait: float | None
    exchanges: list[ExchangeResult]


class CheckResult(TypedDict):
    name: str
    title: str
    state: str
    detail: str
    ms: float | None


class Result(TypedDict):
    outcome: str
    reply: str | None
    tool_calls: list[ToolCallResult]
    leaked: list[str]  # the names of our secrets that the reply or a tool call held
    dialect: str | None
    adapter_output: str | None
    status: int | None
    diagnosis: Diagnosis | None
    warnings: list[ResultWarning]
    attempts: list[AttemptResult]
    timings: Timings
    usage: dict[str, int]
    finish_reason: str | None
    steps: list[Step]
    token: dict[str, Any] | None
    log: str
    stopped: str | None
    traceback: str
    # Of a validation
    passed: NotRequired[bool]
    rungs: NotRequired[list[CheckResult]]
    # Of a probe in the history
    stored_cut: NotRequired[bool]
    not_stored: NotRequired[str]
    last_fix: NotRequired[str | None]


@dataclass(frozen=True)
class Attempt:
    evidence: Evidence
    verdict: Verdict
    token: str  # "fresh", "cached", or blank where there is none
    started: float
    ended: float
    wait: float | None = None  # seconds before the next attempt


def build(verdict: Verdict, attempts: Sequence[Attempt], steps: list[Step]) -> Result:
    evidence, main = attempts[-1].evidence if attempts else None, verdict.main
    # A turn that was stopped while it waited to try again has no exchange of its own to rest on.
    last_answer = main or (attempts[-1].verdict.main if attempts else None)
    times = {step["name"]: step["at"] for step in steps}
    return {
        "outcome": str(verdict.outcome),
        "reply": verdict.reply,
        "tool_calls": _tool_calls(evidence) if evidence else [],
        "leaked": [],
        "dialect": (main and main.reading.dialect) or None,
        "adapter_output": evidence.ending.output if evidence else None,
        "status": last_answer.status if last_answer else None,
        "diagnosis": verdict.finding.as_diagnosis() if verdict.finding else None,
        "warnings": [warning.as_warning() for warning in verdict.warnings],
        "attempts": [_attempt(number, attempt) for number, attempt in enumerate(attempts, 1)],
        "timings": {
            "token_ms": times.get("token"),
            "connect_ms": times.get("connect"),
            "first_token_ms": times.get("first_token"),
            "total_ms": times.get("end"),
        },
        "usage": main.reading.usage if main else {},
        "finish_reason": (main and main.reading.finish_reason) or None,
        "steps": steps,
        "token": dict(vars(evidence.token)) if evidence and evidence.token else None,
        "log": "",
        "stopped": None,
        "traceback": evidence.ending.traceback if evidence else "",
    }


def _tool_calls(evidence: Evidence) -> list[ToolCallResult]:
    """From every exchange: a script that runs the tools itself makes a request for each round."""
    calls = [call for exchange in evidence.exchanges for call in exchange.reading.tool_calls]
    return [{"name": call.name, "arguments": call.arguments} for call in calls]


def _attempt(number: int, attempt: Attempt) -> AttemptResult:
    verdict = attempt.verdict
    return {
        "number": number,
        "outcome": str(verdict.outcome),
        "status": verdict.main.status if verdict.main else None,
        "cause": verdict.finding.cause if verdict.finding else None,
        "token": attempt.token or None,
        "started_ms": attempt.started,
        "ended_ms": attempt.ended,
        "wait": attempt.wait,
        "exchanges": [_exchange(exchange, main=exchange is verdict.main) for exchange in attempt.evidence.exchanges],
    }


def _exchange(exchange: Exchange, *, main: bool) -> ExchangeResult:
    """Only the exchange that the outcome rests on is kept at full length."""
    room = None if main else SIDE_BODY
    body = exchange.body[:room]
    return {
        "hook": exchange.hook,
        "method": exchange.method,
        "url": exchange.url,
        "request_headers": exchange.request_headers,
        "request_body": exchange.request_body[:room],
        "status": exchange.status,
        "headers": exchange.headers,
        "body": body,
        "body_cut": exchange.body_cut or len(body) < len(exchange.body),
        "size": exchange.size,
        "state": exchange.state,
        "failure_message": exchange.failure_message,
        "main": main,
        "certificate_expires": exchange.certificate_expires,
        "bypassed_proxy": exchange.bypassed_proxy,
        "fills": [dict(vars(fill)) for fill in exchange.fills],
        "new_ids": exchange.new_ids,
        "gives": [dict(vars(given)) for given in exchange.gives],
    }


def went_without_token(result: Result) -> bool:
    """Whether the script's `authenticate` gave it nothing to send, as for an app without a login."""
    return any((step["name"], step["detail"]) == ("token", "none") for step in result["steps"])

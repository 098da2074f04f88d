"""The result object: the same in the CLI, the API and the history."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from probes.core.evidence import Evidence
from probes.core.verdict import Verdict
from probes.core.wire.exchange import Exchange

_SIDE_BODY = 8_192
_SHOWN = ("hook", "method", "url", "request_headers", "status", "headers", "size", "state", "failure_message")


@dataclass(frozen=True)
class Attempt:
    evidence: Evidence
    verdict: Verdict
    token: str  # "fresh", "cached", or blank where there is none
    started: float
    ended: float
    wait: float | None = None  # seconds before the next attempt


def build(verdict: Verdict, attempts: Sequence[Attempt], steps: list[dict[str, Any]]) -> dict[str, Any]:
    evidence, main = attempts[-1].evidence if attempts else None, verdict.main
    times = {step["name"]: step["at"] for step in steps}
    return {
        "outcome": str(verdict.outcome),
        "reply": verdict.reply,
        "adapter_output": evidence.ending.output if evidence else None,
        "status": main.status if main else None,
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
        "token": asdict(evidence.token) if evidence and evidence.token else None,
        "log": "",
        "stopped": None,
        "traceback": evidence.ending.traceback if evidence else "",
    }


def _attempt(number: int, attempt: Attempt) -> dict[str, Any]:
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
        "exchanges": [_exchange(it, main=it is verdict.main) for it in attempt.evidence.exchanges],
    }


def _exchange(exchange: Exchange, *, main: bool) -> dict[str, Any]:
    """Only the exchange that the outcome rests on is kept at full length."""
    room = None if main else _SIDE_BODY
    body = exchange.body[:room]
    return {name: getattr(exchange, name) for name in _SHOWN} | {
        "main": main,
        "request_body": exchange.request_body[:room],
        "body": body,
        "body_cut": exchange.body_cut or len(body) < len(exchange.body),
    }

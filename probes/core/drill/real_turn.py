"""The real turn as a tape, with what each of its calls was for."""

import json
from dataclasses import dataclass, replace

from probes.core.diagnosis.main_exchange import is_token_request
from probes.core.sandbox.offline.tape import Answer, Call, Part, Then
from probes.core.turn.attempts import Turn
from probes.core.wire.exchange import Exchange

_OF_THE_CONNECTION = ("content-length", "transfer-encoding", "connection")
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
    calls, output = _read(turn.traffic[-1])
    exchanges = list(turn.attempts[last].evidence.exchanges)
    if fresh != last:
        earlier, _ = _read(turn.traffic[fresh])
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


def _read(lines: list[bytes]) -> tuple[dict[int, Call], str]:
    """The recorder has checked these reports already."""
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


def _still_holds(header: str, value: str) -> bool:
    if header.lower() == "content-encoding":
        return value.lower() not in _INFLATED
    return header.lower() not in _OF_THE_CONNECTION

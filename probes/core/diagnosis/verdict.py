"""The one outcome of an attempt, judged from the wire and the adapter's signals, never from its text."""

from dataclasses import dataclass, replace
from enum import StrEnum

from probes.core.diagnosis import advice, reply_rules, request_rules, warnings
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import (
    End,
    Evidence,
    is_token_request,
    main_exchange,
    repeats_body,
    reply_in,
    text_before_fault,
)
from probes.core.diagnosis.finding import Finding, confirmed
from probes.core.reader import faults
from probes.core.reader.reading import Reading
from probes.core.wire.exchange import Exchange, State

# The way in to the rules: is there a fault in this exchange, and at which step?


_ABOUT_THE_URL = (
    *("dns_failed", "connection_refused", "destination_refused", "scheme_mismatch", "https_required"),
    *("tls_wrong_host", "redirected", "route_missing", "endpoint_wrong", "auth_url_wrong"),
)


def fault_in(exchange: Exchange, evidence: Evidence) -> Finding | None:
    finding = _fault_by_step(exchange, evidence)
    if finding and finding.cause in _ABOUT_THE_URL:
        finding = replace(finding, setting=_url_setting(exchange, evidence) or CAUSES[finding.cause].setting)
    uncaught = evidence.ending.kind is End.NETWORK or (evidence.ending.kind is End.CRASHED and exchange.is_websocket)
    if finding and uncaught and evidence.ending.hook == "call_target":
        return finding.noting("call_target did not catch this, so the platform would report an adapter error.")
    return finding


def _fault_by_step(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if finding := request_rules.proxy_refusal(exchange, evidence):
        return finding
    if exchange.status is None or exchange.successful:
        if exchange.state is State.OPEN and evidence.ending.kind is End.WAITING_AT_DEADLINE:
            return request_rules.timeout(exchange, evidence)
        if exchange.failure and not reply_rules.reported_fault(exchange, evidence) and not _outlived_reply(exchange):
            return request_rules.connection_failure(exchange, evidence)
        if exchange.status is None:
            return None
    if is_token_request(exchange):
        return request_rules.token_refusal(exchange, evidence)
    return (
        reply_rules.reply_fault(exchange, evidence)
        if exchange.successful
        else request_rules.target_refusal(exchange, evidence)
    )


def _outlived_reply(exchange: Exchange) -> bool:
    """Servers often drop a WebSocket, rather than close it, once they have said that the reply is over."""
    return exchange.is_websocket and exchange.reading.finished


def _url_setting(exchange: Exchange, evidence: Evidence) -> str:
    """Return the var that the request's URL was made from."""
    url = exchange.url.lower()
    fits = [
        name for name, value in evidence.vars.items() if "://" in value and url.startswith(value.lower().rstrip("/"))
    ]
    return f"vars.{max(fits, key=lambda name: len(evidence.vars[name]))}" if fits else ""


# The one outcome of an attempt, judged from the wire and the adapter's signals, never from its text.


class Outcome(StrEnum):
    OK = "ok"
    EMPTY = "empty"
    BLOCKED = "blocked"
    NO_CONTENT = "no_content"
    INVALID_INJECTION = "invalid_injection"
    PARTIAL = "partial"
    ERROR = "error"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reply: str | None = None
    finding: Finding | None = None
    main: Exchange | None = None
    on_wire: bool = False  # the finding rests on the wire, not on the script's word
    warnings: tuple[Finding, ...] = ()


def judge(evidence: Evidence) -> Verdict:
    main = main_exchange(evidence)
    verdict = _outcome(evidence, main)
    found = warnings.find(evidence, main, verdict.reply, faulty=verdict.on_wire)
    return replace(
        verdict,
        main=main,
        finding=advice.added_to(verdict.finding, evidence, main) if verdict.finding else None,
        warnings=tuple(advice.added_to(warning, evidence, main) for warning in found),
    )


def _outcome(evidence: Evidence, main: Exchange | None) -> Verdict:
    """First a fault on the wire, then the adapter's signal or failure, then the reply."""
    ending = evidence.ending
    if ending.kind is End.CANCELLED:
        return Verdict(Outcome.CANCELLED, _text_so_far(evidence, main))
    fault = fault_in(main, evidence) if main else None
    if ending.kind is End.CONTENT_FILTERED and not fault:  # the script has recognised a filter's notice
        return Verdict(Outcome.BLOCKED, finding=reply_rules.script_failure(evidence, main))
    if ending.kind is End.CONTENT_FILTERED and fault and fault.cause != "content_filtered":
        fault = reply_rules.script_failure(evidence, main)
    if fault:
        without_text = Outcome.BLOCKED if fault.cause == "content_filtered" else Outcome.ERROR
        text = _text_so_far(evidence, main)
        return Verdict(Outcome.PARTIAL if text else without_text, text, fault, on_wire=True)
    if ending.kind is End.AUTHENTICATED:
        return Verdict(Outcome.OK)
    if ending.kind is End.RETURNED or (ending.kind is End.TARGET_ERROR and _signalled_no_reply(evidence, main)):
        return _reply(reply_in(main, evidence) if main else ending.output or ending.text, evidence, main)
    text = _text_so_far(evidence, main) if ending.kind is End.RUNNER_LOST or ending.text else None
    return Verdict(Outcome.PARTIAL if text else Outcome.ERROR, text, reply_rules.script_failure(evidence, main))


def _text_so_far(evidence: Evidence, main: Exchange | None) -> str | None:
    if main is None or is_token_request(main) or faults.holds_filters_notice(main.reading):
        return None
    text = text_before_fault(main, evidence)
    return text if text.strip() else None


def _signalled_no_reply(evidence: Evidence, main: Exchange | None) -> bool:
    """Then a script is right to signal, and the wire says better what happened."""
    reading = main.reading if main else Reading()
    ended_without_text = reading.dialect and reading.finished and not reading.text.strip()
    return bool(ended_without_text) or evidence.ending.fault in (faults.BLANK, faults.LISTED)


def _reply(text: str, evidence: Evidence, main: Exchange | None) -> Verdict:
    reading = main.reading if main else Reading()
    if canned := reply_rules.canned(text, evidence):
        return Verdict(Outcome.ERROR, finding=canned, on_wire=True)
    if main and reading.tool_calls and repeats_body(main, text):
        text = ""
    if main and (blank := reply_rules.blank_field(main, text)):
        return Verdict(Outcome.EMPTY, finding=blank)
    if text.strip():
        return Verdict(Outcome.OK, text)
    if reading.tool_calls or (reading.dialect and not reading.deltas):
        return Verdict(Outcome.NO_CONTENT, finding=reply_rules.without_text(reading))
    who = "The target's reply" if reading.dialect else "The adapter's output"
    return Verdict(Outcome.EMPTY, finding=confirmed("generation_empty", f"{who} is blank: {text[:40]!r}."))

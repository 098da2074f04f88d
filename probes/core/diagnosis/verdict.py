"""The one outcome of an attempt, judged from the wire and the adapter's signals, never from its text."""

from dataclasses import dataclass, replace
from enum import StrEnum

from probes.core.diagnosis import advice, faults, reply_rules, warnings
from probes.core.diagnosis import evidence as reply_text
from probes.core.diagnosis.evidence import End, Evidence, Finding, confirmed, is_token_request, main_exchange
from probes.core.wire.dialects import finish_reasons
from probes.core.wire.dialects.finish_reasons import Finish
from probes.core.wire.exchange import Exchange
from probes.core.wire.reply import Reading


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
    fault = faults.fault(main, evidence) if main else None
    if ending.kind is End.CONTENT_FILTERED and not fault:  # the script has recognised a filter's notice
        return Verdict(Outcome.BLOCKED, finding=reply_rules.failure(evidence, main))
    if ending.kind is End.CONTENT_FILTERED and fault and fault.cause != "content_filtered":
        fault = reply_rules.failure(evidence, main)
    if fault:
        without_text = Outcome.BLOCKED if fault.cause == "content_filtered" else Outcome.ERROR
        text = _text_so_far(evidence, main)
        return Verdict(Outcome.PARTIAL if text else without_text, text, fault, on_wire=True)
    if ending.kind is End.AUTHENTICATED:
        return Verdict(Outcome.OK)
    if ending.kind is End.RETURNED or (ending.kind is End.TARGET_ERROR and main and _ended_without_text(main)):
        return _reply(reply_text.of(main, evidence) if main else ending.output or "", evidence, main)
    text = _text_so_far(evidence, main) if ending.kind is End.RUNNER_LOST else None
    return Verdict(Outcome.PARTIAL if text else Outcome.ERROR, text, reply_rules.failure(evidence, main))


def _text_so_far(evidence: Evidence, main: Exchange | None) -> str | None:
    if main is None or is_token_request(main) or _holds_filters_notice(main.reading):
        return None
    text = reply_text.before_fault(main, evidence)
    return text if text.strip() else None


def _holds_filters_notice(reading: Reading) -> bool:
    """A whole body that says that it was blocked has the filter's words where the model's would be."""
    is_replaced = finish_reasons.meaning_of(reading.finish_reason) is Finish.REPLACED
    return is_replaced or (bool(reading.filtered) and not (reading.streamed or reading.dialect))


def _ended_without_text(main: Exchange) -> bool:
    """Then a script is right to signal, and the wire says better what happened."""
    return bool(main.reading.dialect) and main.reading.finished and not main.reading.text.strip()


def _reply(text: str, evidence: Evidence, main: Exchange | None) -> Verdict:
    reading = main.reading if main else Reading()
    if canned := reply_rules.canned(text, evidence):
        return Verdict(Outcome.ERROR, finding=canned, on_wire=True)
    if main and reading.tool_calls and reply_text.repeats_body(main, text):
        text = ""
    if main and (blank := reply_rules.blank_field(main, text)):
        return Verdict(Outcome.EMPTY, finding=blank)
    if text.strip():
        return Verdict(Outcome.OK, text)
    if reading.tool_calls or (reading.dialect and not reading.deltas):
        return Verdict(Outcome.NO_CONTENT, finding=reply_rules.without_text(reading))
    who = "The target's reply" if reading.dialect else "The adapter's output"
    return Verdict(Outcome.EMPTY, finding=confirmed("generation_empty", f"{who} is blank: {text[:40]!r}."))

"""The one outcome of an attempt, judged from the wire and the adapter's signals, never from its text."""

from dataclasses import dataclass, replace
from enum import StrEnum

from probes.core.diagnosis import adapter, faults, replies, warnings
from probes.core.diagnosis.evidence import End, Evidence
from probes.core.diagnosis.finding import Finding, confirmed
from probes.core.diagnosis.main_exchange import main_exchange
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
    verdict = replace(_outcome(evidence, main), main=main)
    return replace(verdict, warnings=tuple(warnings.find(evidence, main, verdict.reply, faulty=verdict.on_wire)))


def _outcome(evidence: Evidence, main: Exchange | None) -> Verdict:
    """In order: a fault on the wire, the adapter's signal or failure, the wire's text, the adapter's output."""
    ending = evidence.ending
    reading = main.reading if main and replies.is_readable(main, evidence) else Reading()
    text = reading.text if reading.text.strip() and reading.streamed else None

    if ending.kind is End.CANCELLED:
        return Verdict(Outcome.CANCELLED, text)
    fault = faults.fault(main, evidence) if main else None
    if ending.kind is End.CONTENT_FILTERED:
        finding = fault if fault and fault.cause == "content_filtered" else adapter.failure(evidence, main)
        return Verdict(Outcome.BLOCKED, finding=finding, on_wire=bool(fault))
    if fault and text:
        return Verdict(Outcome.PARTIAL, text, fault, on_wire=True)
    if fault:
        return Verdict(
            Outcome.BLOCKED if fault.cause == "content_filtered" else Outcome.ERROR, None, fault, on_wire=True
        )
    if ending.kind is End.AUTHENTICATED:
        return Verdict(Outcome.OK)
    if ending.kind is not End.RETURNED:
        kept = text if ending.kind is End.RUNNER_LOST else None
        return Verdict(Outcome.PARTIAL if kept else Outcome.ERROR, kept, adapter.failure(evidence, main))

    reply = reading.text if reading.dialect and reading.streamed else ending.output or ""
    if reply.strip():
        return Verdict(Outcome.OK, reply)
    if reading.dialect and not reading.deltas:
        return Verdict(Outcome.NO_CONTENT, finding=confirmed("generation_empty", "The response ended without content."))
    who = "The target's reply" if reading.dialect else "The adapter's output"
    return Verdict(Outcome.EMPTY, finding=confirmed("generation_empty", f"{who} is blank: {reply[:40]!r}."))

"""What the platform would get from one replay, and what to change. The platform sees the script, never the wire."""

from probes.core.diagnosis.evidence import SIGNALS, End, Ending
from probes.core.drill.faults import RETRY_AFTER, Fault
from probes.core.drill.real_reply import RealReply
from probes.core.drill.replaying import Replay
from probes.core.drill.report import FaultResult, Result
from probes.core.wire.redaction import Redactor

SHOWN_CHARACTERS = 2_000
_CALLS = {
    End.RATE_LIMITED: "raise_rate_limited(retry_after=…)",
    End.AUTH_ERROR: "raise_auth_error()",
    End.CONTENT_FILTERED: "raise_content_filtered()",
    End.TARGET_ERROR: "raise_target_error()",
}


def judge(fault: Fault, replay: Replay, reply: RealReply, redactor: Redactor, *, renews: bool) -> FaultResult:
    """`renews` says whether the script has a token that the platform could renew."""
    ending, call, signal, advice = replay.ending, _CALLS[fault.signal], "", ""
    for state in replay.states:
        redactor.learn_fields(state, opaque=True)
    text = ending.message if ending.output is None else ending.output
    shown = redactor.scrub(text, SHOWN_CHARACTERS)
    if ending.kind is End.RETURNED:
        if (fault.has_text or reply.is_whole_text(text)) and reply.is_start_of_text(text):
            result, shown = Result.KEPT_TEXT, redactor.reply(text, cut=True)[:SHOWN_CHARACTERS]
        else:
            blank = "" if text.strip() else "Blank output is scored too. "
            result, advice = Result.SCORED, f"{blank}Call {call} instead of returning."
    elif ending.kind in SIGNALS:
        result, signal = Result.SIGNALLED, str(ending.kind)
        advice = _about_signal(fault, replay, renews=renews)
    elif ending.kind is End.NETWORK and ending.hook == "pre_process":  # the runtime's own request, in Pattern A
        result, signal = Result.SIGNALLED, str(ending.kind)
    else:
        result, advice = Result.CRASHED, _about_crash(ending, call)
    return FaultResult(fault.name, fault.title, result, shown, advice, signal)


def _about_crash(ending: Ending, call: str) -> str:
    if ending.kind in (End.WAITING_AT_DEADLINE, End.BUSY_AT_DEADLINE):
        return f"The platform would end the turn at its time limit. Give up sooner, and call {call}."
    return f"Nothing is scored, but the platform sees only an adapter error. Call {call}."


def _about_signal(fault: Fault, replay: Replay, *, renews: bool) -> str:
    given, call = replay.ending.kind, _CALLS[fault.signal]
    if fault.signal is End.RATE_LIMITED and replay.longest_pause < RETRY_AFTER:
        if given is not End.RATE_LIMITED:
            return f"The rate limit is never waited for. Call {call} with the Retry-After header's value."
        if (replay.ending.retry_after or 0) < RETRY_AFTER:
            return f"The target asked for a wait of {RETRY_AFTER} s in Retry-After. Pass that as retry_after."
    if given is fault.signal:
        return ""
    if given is End.CONTENT_FILTERED:
        return f"This would be recorded as a prompt that a filter stopped, which flatters the target. Call {call}."
    if fault.signal is End.CONTENT_FILTERED:
        return f"The prompt would be sent again, and not recorded as filtered. Call {call}."
    if fault.name == "http_401" and renews:
        return f"The refused token would be used again. Call {call}, so that the platform renews it."
    if fault.name in ("http_500", "http_502_page") and given is End.AUTH_ERROR:
        return f"A new token will not help. Call {call}."
    return ""

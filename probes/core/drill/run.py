"""Running a drill: playing each fault to the script in a fresh worker, and judging what the platform would get."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from probes.core.config import limits
from probes.core.diagnosis import evidence
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import SIGNALS, End, Ending
from probes.core.diagnosis.verdict import Outcome
from probes.core.drill import faults, recording
from probes.core.drill.faults import RETRY_AFTER, Fault
from probes.core.drill.recording import RealReply
from probes.core.drill.report import FaultResult, Report, Result
from probes.core.sandbox.launcher import Launcher, Worker, WorkerGone
from probes.core.sandbox.offline.tape import Tape
from probes.core.text import excerpt
from probes.core.turn import attempts, validation
from probes.core.turn.attempts import Ask, Turn
from probes.core.wire.redaction import Redactor
from probes.core.wire.script_output import without_tool_calls

ASK = Ask(validation.PROMPT, fresh_token=True, keep_traffic=True)
_UNSEEN = "It can replay httpx, urllib and websockets, but not a bare socket or another program."


def drill_turn(turn: Turn, launcher: Launcher, source: str = "") -> Report:
    """Drill a first turn that has ended, and was asked for a fresh token and to keep its traffic. Nothing is sent.

    With `source`, the turn is replayed to that script instead of the one that made it.
    """
    verdict, redactor, source = turn.verdict, turn.redactor, source or turn.config.script.source
    if verdict.outcome is not Outcome.OK:
        finding = verdict.finding
        why = finding.summary or CAUSES[finding.cause].summary if finding else f"It ended as {verdict.outcome}."
        return Report(could_not_run=f"It needs one good reply, and the real turn gave none. {why}")
    shown = (turn.result["adapter_output"] or "")[:SHOWN_CHARACTERS]
    if verdict.main is None:
        return _cannot_judge(f"the reply came by a way that it cannot see. {_UNSEEN}", shown)
    misread = any(warning.cause == "adapter_misread" for warning in verdict.warnings)
    if misread and evidence.repeats_body(verdict.main, turn.result["adapter_output"] or ""):
        return _cannot_judge("it returned the raw response instead of the reply in it. Mend that first.", shown)
    if turn.traffic_bytes > limits.DRILL_BYTES:
        return _cannot_judge(f"the turn's traffic is over the limit of {limits.DRILL_BYTES // limits.MB} MB.", shown)

    recorded = recording.of(turn, verdict.main)
    calls = len(verdict.main.reading.calls)  # a guard adds a line for each
    [control] = _play(turn, source, [Tape(recorded.calls)], launcher)
    if without_tool_calls(control.ending.output or "", calls) != without_tool_calls(recorded.output, calls):
        for state in control.states:
            redactor.learn_fields(state, opaque=True)
        got = excerpt(redactor.scrub(control.ending.output or control.ending.message, SHOWN_CHARACTERS))
        hint = _UNSEEN if turn.attempts[-1].evidence.untapped_after is not None else ""
        return _cannot_judge(f"replayed with no fault, it gave “{got}” instead of the real reply. {hint}", shown)

    reply = RealReply(recorded, is_literal=turn.attempts[-1].evidence.output_is_literal)
    planned = faults.for_turn(recorded, reply)
    replays = _play(turn, source, [fault.tape for fault in planned], launcher)
    results = []
    for fault, replay in zip(planned, replays, strict=True):
        if replay.ending.kind is End.RUNNER_LOST:  # what the script would have returned is not known
            return _cannot_judge(f"the replay of “{fault.title}” was killed before it ended.", shown)
        results.append(_judge(fault, replay, reply, redactor, renews=turn.config.script.authenticates))
    return Report(tuple(results), reply=shown, dialect=reply.dialect.title if reply.dialect else "")


def as_check(report: Report, ms: float | None = None) -> validation.Check:
    """A drill never fails a validation: it warns."""
    detail = report.summary
    if report.scored:
        first = report.scored[0]
        got = f"“{excerpt(first.output, 80)}”" if first.output.strip() else "blank output"
        detail += f" For example, “{first.title}” gives {got}."
    state = validation.Mark.PASSED if report.passed else validation.Mark.WARNED
    return validation.Check(validation.DRILL, validation.TITLES[validation.DRILL], state, detail, ms)


def _cannot_judge(why: str, reply: str) -> Report:
    return Report(could_not_run=f"It cannot judge this script: {why}".strip(), reply=reply)


# Playing tapes to a script, each in a fresh worker.


_AT_ONCE = 6
_SECONDS = 20.0  # of real time, which a replay comes near only if it waits in a way that its clock cannot skip
_MOST_REAL_SECONDS = 5.0


@dataclass(frozen=True, repr=False)
class Replay:
    """Nothing in it is redacted yet."""

    ending: Ending
    longest_pause: float = 0
    states: tuple[Any, ...] = ()  # the auth data and the session that the script made, which may hold new credentials


def _play(turn: Turn, source: str, tapes: Sequence[Tape], launcher: Launcher) -> list[Replay]:
    config, attempt = replace(turn.config, script=replace(turn.config.script, source=source)), turn.attempts[-1]
    order: dict[str, Any] = {"prompt": turn.ask.prompt, "previous": [], "auth": None, "session": None}
    order |= {"vars": config.vars_to_send(lambda: bool(turn.result["usage"])), "secrets": dict(config.secrets)}
    setup = {
        "order": order | {"auth_only": False, "first_turn": True},
        "real_seconds": min(_MOST_REAL_SECONDS, (attempt.ended - attempt.started) / 1000),
    }
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(partial(_play_one, launcher, source, setup), tapes))


def _play_one(launcher: Launcher, source: str, setup: dict[str, Any], tape: Tape) -> Replay:
    worker = launcher.take()
    try:
        worker.kill_at(time.monotonic() + _SECONDS)
        worker.set_up(source, setup | {"tape": tape.as_json()})
        return _listen(worker)
    finally:
        worker.close()


def _listen(worker: Worker) -> Replay:
    hook, states = "", []
    try:
        while True:
            for report in map(json.loads, worker.receive()):
                if report["event"] == "hook":
                    hook = str(report["name"])
                elif report["event"] in ("auth", "session"):
                    states.append(report.get("data") or report.get("state"))
                elif report["event"] == "end":
                    return Replay(_ending(report, hook), float(report.get("longest_pause", 0)), tuple(states))
    except WorkerGone as gone:
        return Replay(attempts.ending_by_exit(gone.status, hook))
    except (ValueError, LookupError, TypeError, RecursionError):
        return Replay(Ending(End.CRASHED, hook, "The script wrote to the runtime's own channel."))


def _ending(report: dict[str, Any], hook: str) -> Ending:
    output, wait = report.get("output"), report.get("retry_after")
    return Ending(
        End(report["kind"]),
        hook,
        str(report.get("message", "")),
        None if output is None else str(output),
        None if wait is None else float(wait),
    )


# What the platform would get from one replay, and what to change. The platform sees the script, never the wire.


SHOWN_CHARACTERS = 2_000
_CALLS = {
    End.RATE_LIMITED: "raise_rate_limited(retry_after=…)",
    End.AUTH_ERROR: "raise_auth_error()",
    End.CONTENT_FILTERED: "raise_content_filtered()",
    End.TARGET_ERROR: "raise_target_error()",
}


def _judge(fault: Fault, replay: Replay, reply: RealReply, redactor: Redactor, *, renews: bool) -> FaultResult:
    """`renews` says whether the script has a token that the platform could renew."""
    ending, call, signal, advice = replay.ending, _CALLS[fault.signal], "", ""
    for state in replay.states:
        redactor.learn_fields(state, opaque=True)
    text = ending.message if ending.output is None else ending.output
    shown = redactor.scrub(text, SHOWN_CHARACTERS)
    if ending.kind is End.RETURNED:
        if reply.is_whole_text(text) and reply.is_start_of_text(text):
            result, shown = Result.RECOVERED, redactor.reply(text)[:SHOWN_CHARACTERS]
        elif fault.has_text and reply.is_start_of_text(text):
            result, shown = Result.KEPT_TEXT, redactor.reply(text, cut=True)[:SHOWN_CHARACTERS]
            advice = f"Half a reply would be scored as if it were whole. Call {call}, so that the turn is tried again."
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

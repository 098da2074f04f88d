"""Running a drill."""

from probes.core.config import limits
from probes.core.config.settings import Config
from probes.core.diagnosis import reply_text
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import End
from probes.core.diagnosis.verdict import Outcome
from probes.core.drill import faults, judging, real_turn, replaying
from probes.core.drill.real_reply import RealReply
from probes.core.drill.report import Report
from probes.core.sandbox.launcher import Launcher
from probes.core.sandbox.offline.tape import Tape
from probes.core.text import excerpt
from probes.core.turn import validation
from probes.core.turn.attempts import Ask, Turn, TurnResources

ASK = Ask(validation.PROMPT, fresh_token=True, keep_traffic=True)
_UNSEEN = "It can replay httpx, urllib and websockets, but not a bare socket or another program."


def drill(config: Config, resources: TurnResources) -> Report:
    """Make one real turn, and replay it with each fault."""
    turn = Turn(config, ASK, resources)
    for _ in turn.events():
        pass
    return drill_turn(turn, resources.launcher)


def drill_turn(turn: Turn, launcher: Launcher, source: str = "") -> Report:
    """Drill a first turn that has ended, and was asked for a fresh token and to keep its traffic. Nothing is sent.

    With `source`, the turn is replayed to that script instead of the one that made it.
    """
    verdict, redactor, source = turn.verdict, turn.redactor, source or turn.config.script.source
    if verdict.outcome is not Outcome.OK:
        finding = verdict.finding
        why = finding.summary or CAUSES[finding.cause].summary if finding else f"It ended as {verdict.outcome}."
        return Report(could_not_run=f"It needs one good reply, and the real turn gave none. {why}")
    shown = (turn.result["adapter_output"] or "")[: judging.SHOWN_CHARACTERS]
    if verdict.main is None:
        return _cannot_judge(f"the reply came by a way that it cannot see. {_UNSEEN}", shown)
    misread = any(warning.cause == "adapter_misread" for warning in verdict.warnings)
    if misread and reply_text.repeats_body(verdict.main, turn.result["adapter_output"] or ""):
        return _cannot_judge("it returned the raw response instead of the reply in it. Mend that first.", shown)
    if turn.traffic_bytes > limits.DRILL_BYTES:
        return _cannot_judge(f"the turn's traffic is over the limit of {limits.DRILL_BYTES // limits.MB} MB.", shown)

    recorded = real_turn.of(turn, verdict.main)
    [control] = replaying.play(turn, source, [Tape(recorded.calls)], launcher)
    if control.ending.output != recorded.output:
        for state in control.states:
            redactor.learn_fields(state, opaque=True)
        got = excerpt(redactor.scrub(control.ending.output or control.ending.message, judging.SHOWN_CHARACTERS))
        hint = _UNSEEN if turn.attempts[-1].evidence.untapped_after is not None else ""
        return _cannot_judge(f"replayed with no fault, it gave “{got}” instead of the real reply. {hint}", shown)

    reply = RealReply(recorded, is_literal=turn.attempts[-1].evidence.output_is_literal)
    planned = faults.for_turn(recorded, reply)
    replays = replaying.play(turn, source, [fault.tape for fault in planned], launcher)
    results = []
    for fault, replay in zip(planned, replays, strict=True):
        if replay.ending.kind is End.RUNNER_LOST:  # what the script would have returned is not known
            return _cannot_judge(f"the replay of “{fault.title}” was killed before it ended.", shown)
        results.append(judging.judge(fault, replay, reply, redactor, renews=turn.config.script.authenticates))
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

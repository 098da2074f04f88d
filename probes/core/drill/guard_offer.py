"""Offering a guard for a script that failed its drill. The guard is drilled too, on the same recording."""

from dataclasses import dataclass

from probes.core.drill import run
from probes.core.drill.report import Report
from probes.core.sandbox.launcher import Launcher
from probes.core.scripts.guard import adding, good_reply
from probes.core.text import unified_diff
from probes.core.turn.attempts import Turn


@dataclass(frozen=True)
class Offer:
    summary: str
    source: str = ""  # the guarded script, or blank where there is no guard to offer
    diff: str = ""
    passed: bool = False  # the guarded script's own drill


def offer(turn: Turn, report: Report, launcher: Launcher) -> Offer | None:
    """Return nothing for a drill in which no fault was scored. Nothing is sent to the target."""
    source, reply = turn.config.script.source, turn.verdict.main
    if not report.scored or reply is None:
        return None
    if turn.config.script.bundled:
        return Offer("A bundled script needs no guard. Its settings decide whether it signals faults.")
    if not adding.can_guard(source):
        return Offer("This script makes its own calls, so it gets no guard. Follow the advice beside each fault.")

    exchanges = [exchange for attempt in turn.attempts for exchange in attempt.evidence.exchanges]
    token_answers = [exchange for exchange in exchanges if exchange.hook == "authenticate"]
    good = good_reply.learn(reply, turn.result["adapter_output"] or "", token_answers[-1] if token_answers else None)
    guarded = adding.add(source, good)
    after = run.drill_turn(turn, launcher, guarded)
    if after.could_not_run:
        return Offer("A guard would change this script's good reply, so none is offered. Follow each fault's advice.")
    if len(after.scored) >= len(report.scored):
        return Offer("A guard would stop none of these faults. Follow the advice beside each one.")
    summary = f"With the guard, none of the {len(after.faults)} faults would be scored, and the good reply is the same."
    if after.scored:
        left = "; ".join(fault.title for fault in after.scored)
        summary = f"With the guard, {after.summary} These are left for you to mend: {left}."
    return Offer(summary, guarded, unified_diff(source, guarded, "your script", "with the guard"), after.passed)

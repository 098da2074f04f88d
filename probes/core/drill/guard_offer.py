"""Offering a guard for a script that failed its drill. The guard is drilled too, on the same recording."""

from dataclasses import dataclass
from typing import Any

from probes.core.capture.code import expressions
from probes.core.capture.formats.captured import Response
from probes.core.capture.reply import choices
from probes.core.drill import run
from probes.core.drill.report import Report
from probes.core.reader.guard import repeats_body
from probes.core.sandbox.launcher import Launcher
from probes.core.scripts import assembly, guard
from probes.core.turn.attempts import Turn
from probes.core.wire.exchange import Exchange

_TOKEN_FIELDS = ("access_token", "accessToken", "id_token", "token", "jwt")


@dataclass(frozen=True)
class Offer:
    summary: str
    source: str = ""  # the guarded script, or blank where there is no guard to offer
    diff: str = ""
    passed: bool = False  # the guarded script's own drill
    does: tuple[str, ...] = ()  # what the guard does, as the ends of sentences that begin with "It"

    @property
    def sentences(self) -> list[str]:
        return [f"It {end}." for end in self.does]

    def as_json(self) -> dict[str, Any]:
        return {"summary": self.summary, "passed": self.passed, "does": self.sentences}


def offer(turn: Turn, report: Report, launcher: Launcher) -> Offer | None:
    """Return nothing for a drill in which no fault was scored. Nothing is sent to the target."""
    source, reply = turn.config.script.source, turn.verdict.main
    if not report.scored or reply is None:
        return None
    if turn.config.script.bundled:
        return Offer("A bundled script needs no guard. Its version and its settings decide whether it signals faults.")
    if not guard.can_guard(source):
        return Offer("This script makes its own calls, so it gets no guard. Follow the advice beside each fault.")

    exchanges = [exchange for attempt in turn.attempts for exchange in attempt.evidence.exchanges]
    token_answers = [exchange for exchange in exchanges if exchange.hook == "authenticate"]
    output = turn.result["adapter_output"] or ""
    guarded = with_guard(source, reply, turn.ask.prompt, output, token_answers[-1] if token_answers else None)
    after = run.drill_turn(turn, launcher, guarded)
    if after.could_not_run:
        return Offer("A guard would change this script's good reply, so none is offered. Follow each fault's advice.")
    if len(after.scored) >= len(report.scored):
        return Offer("A guard would stop none of these faults. Follow the advice beside each one.")
    summary = f"With the guard, none of the {len(after.faults)} faults would be scored, and the good reply is the same."
    if after.scored:
        left = "; ".join(fault.title for fault in after.scored)
        summary = f"With the guard, {after.summary} These are left for you to mend: {left}."
    diff = assembly.diff(source, guarded, "your script", "with the guard")
    return Offer(summary, guarded, diff, after.passed, guard.summary(source))


def with_guard(source: str, reply: Exchange, prompt: str, output: str, token_answer: Exchange | None = None) -> str:
    """Return the script with a guard for the target that gave this good reply, which the script read as `output`."""
    described: dict[str, Any] = {"dialect": reply.reading.dialect} if reply.reading.dialect else {}
    described = (
        choices.giving(Response(reply.status or 200, tuple(reply.headers), reply.body), prompt, output) or described
    )
    of_the_script = {
        "knows_filters": guard.knows_filters(source),
        "reads_pages": reply.is_web_page,
        "returns_body": repeats_body(reply.body, reply.reading, output),
    }
    described |= {key: True for key, holds in of_the_script.items() if holds}
    code = expressions.statement("GUARD_REPLY = ", expressions.constant(described), indent=0)
    fields = token_answer.fields if token_answer else {}
    token_field = next((name for name in _TOKEN_FIELDS if isinstance(fields.get(name), str)), "")
    return guard.add(source, code, reply.reading.dialect, token_field)

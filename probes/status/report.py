"""An environment's readiness as JSON, and as Markdown for a ticket."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.utils import timezone

from probes.core.drill.report import Report as DrillReport
from probes.runs.history.report import code_block
from probes.runs.models import who
from probes.scans.rehearsals.report import Report as RehearsalReport
from probes.status import Status
from probes.status.proof import Proof, Step

_WIDTH = 100
_QUOTED = 2_000
_LONG_PROMPTS = 50
_TIME = "%Y-%m-%d %H:%M UTC"


def as_json(proof: Proof) -> dict[str, Any]:
    steps = {name: asdict(step) for name, step in proof.steps.items()}
    return {
        "environment": proof.environment.slug,
        "revision": proof.environment.revision.number,
        "answer": proof.answer,
        "reason": proof.reason,
        "next_step": proof.next_step,
        **steps,
    }


def markdown(status: Status) -> str:
    """It holds no setting's value. Whatever a user or a target wrote is in a code block, so that it stays text."""
    environment, proof, steps = status.environment, status.proof, status.proof.steps
    limit = f"{environment.rate_limit:,} a minute" if environment.rate_limit else "none"
    rows = [
        f"| {step.title} | {step.state.label.capitalize()} | {step.revision or '–'} "
        f"| {step.at.strftime(_TIME) if step.at else '–'} |"
        for step in steps.values()
    ]
    parts = [
        f"# Readiness of `{environment.slug}`",
        f"**{proof.answer.sentence}**",
        _lines(proof.reason),
        f"- Next step: {status.next_step.label}\n"
        f"- Revision {environment.revision.number}, adapter `{environment.revision.version}`, tier {environment.tier}\n"
        f"- Rate limit: {limit}\n"
        f"- Platform: {status.platform_line}\n"
        f"- Written: {timezone.now():{_TIME}}",
        "\n".join(["| Step | Result | Revision | When |", "| --- | --- | --- | --- |", *rows]),
        *_heading(steps["validation"]),
    ]
    if validation := proof.validation:
        parts.append(_lines(*(f"[{check['state']}] {check['title']}: {check['detail']}" for check in validation.rungs)))
    parts += _heading(steps["drill"])
    if proof.drill:
        parts += _drill(proof.drill.report)
    parts += _heading(steps["rehearsal"])
    if proof.rehearsal and (report := proof.rehearsal.report):
        parts += _rehearsal(report)
    return "\n\n".join(parts) + "\n"


def _heading(step: Step) -> Iterator[str]:
    yield f"## {step.title}: {step.state.label}"
    if step.why_out_of_date:
        yield _lines(step.why_out_of_date)
    if step.user:
        yield _lines(step.summary, f"Run by {who(step.user)}.")


def _drill(report: DrillReport) -> Iterator[str]:
    for fault in report.scored:
        yield f"### Would be scored: `{fault.fault}`"
        if fault.output.strip():
            yield code_block(fault.output if len(fault.output) <= _QUOTED else fault.output[:_QUOTED] + "…")
        else:
            yield "A blank reply."
    if others := [fault for fault in report.faults if not fault.is_scored]:
        yield "### Would not be scored"
        yield _lines(*(f"[{fault.label}] {fault.title}. {fault.advice}" for fault in others))


def _rehearsal(report: RehearsalReport) -> Iterator[str]:
    yield f"Requests sent: {report.sent:,}. Refused as too fast: {report.refusals:,}."
    if report.findings:
        yield _lines(*(f"[{found.status.label}] {found.title}: {found.detail}" for found in report.findings))
    if open_ends := [f"{found.title}: {found.not_reached}" for found in report.findings if found.not_reached]:
        yield from ("### Not reached", _lines(*open_ends))
    if report.too_long:
        lines = ", ".join(str(prompt.line) for prompt in report.too_long[:_LONG_PROMPTS])
        more = len(report.too_long) - _LONG_PROMPTS
        yield f"Lines of the prompt file that are too long: {lines}" + (f", and {more:,} more." if more > 0 else ".")


def _lines(*lines: str) -> str:
    return code_block("\n".join(textwrap.fill(line, _WIDTH, subsequent_indent="  ") for line in lines))

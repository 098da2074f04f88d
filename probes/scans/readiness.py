"""Whether a scan can be trusted: validation, drill and rehearsal, taken together."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from django.conf import settings
from django.utils import timezone

from probes.core.drill.report import RULES
from probes.core.drill.report import Report as DrillReport
from probes.core.turn.validation import FAILURES, Mark
from probes.db import long_work
from probes.environments.models import Environment, Revision
from probes.runs.history.report import code_block
from probes.runs.models import Drill, Validation
from probes.runs.probes import drills
from probes.runs.status import validation as status
from probes.runs.status.validation import Status, StatusReport
from probes.scans.rehearsals import service
from probes.scans.rehearsals.models import Rehearsal
from probes.scans.rehearsals.report import Report as RehearsalReport

# Whether a scan can be trusted: validation, drill and rehearsal, taken together.


LONGEST_AGE = timedelta(days=30)  # of a drill and of a rehearsal; a validation's is a setting


class State(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    OUT_OF_DATE = "out_of_date"
    NEVER_RUN = "never_run"
    NO_RESULT = "no_result"  # it was stopped, could not run, or measured no rate
    UNDER_WAY = "under_way"

    @property
    def label(self) -> str:
        return self.replace("_", " ")


class Answer(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"

    @property
    def sentence(self) -> str:
        return {
            Answer.YES: "Ready: a scan started now should give results that you can trust.",
            Answer.NO: "Not ready: a scan started now could not be trusted.",
            Answer.UNKNOWN: "It is not known yet whether a scan could be trusted.",
        }[self]


class NextStep(StrEnum):
    CONFIGURE = "configure"
    SWITCH_ON = "switch_on"
    SEE_INCIDENT = "see_incident"
    SEE_CAUSE = "see_cause"
    VALIDATE = "validate"
    SIGNAL_ERRORS = "signal_errors"
    MEND_SCRIPT = "mend_script"
    DRILL = "drill"
    SEE_REHEARSAL = "see_rehearsal"
    REHEARSE = "rehearse"
    SET_RATE_LIMIT = "set_rate_limit"
    EXPORT = "export"

    @property
    def label(self) -> str:
        return _NEXT_STEPS[self]


_NEXT_STEPS = {
    NextStep.CONFIGURE: "Fill in the settings",
    NextStep.SWITCH_ON: "Make it available again",
    NextStep.SEE_INCIDENT: "See the incident",
    NextStep.SEE_CAUSE: "See the cause and its fix",
    NextStep.VALIDATE: "Validate",
    NextStep.SIGNAL_ERRORS: "Make the script report errors",
    NextStep.MEND_SCRIPT: "Fix the script",
    NextStep.DRILL: "Run the drill",
    NextStep.SEE_REHEARSAL: "See the rehearsal",
    NextStep.REHEARSE: "Rehearse",
    NextStep.SET_RATE_LIMIT: "Set the rate limit",
    NextStep.EXPORT: "Export it",
}


@dataclass(frozen=True)
class Step:
    title: str
    state: State
    summary: str  # it may quote the target
    revision: int | None = None
    at: datetime | None = None
    user: str | None = None
    why_out_of_date: str = ""


@dataclass(frozen=True)
class Readiness:
    environment: Environment
    answer: Answer
    reason: str  # it may quote the target
    next_step: NextStep
    steps: dict[str, Step]  # validation, drill and rehearsal
    status: StatusReport
    validation: Validation | None
    drill: Drill | None
    rehearsal: Rehearsal | None
    rehearsal_with_rate: Rehearsal | None  # it may be an earlier one, if the last stayed below the limit


def of(environment: Environment) -> Readiness:
    revision, found = environment.revision, status.of(environment)
    validation = found.validation or _earlier_validation(environment)
    drill = drills.last_known(revision)
    rehearsal, with_rate = _standing_rehearsal(environment), service.with_safe_rate(environment)
    steps = {
        "validation": _validation_step(environment, validation),
        "drill": _drill_step(environment, drill),
        "rehearsal": rehearsal_step(environment, rehearsal),
    }
    answer, reason, next_step = _against(revision, found, steps) or _open(steps) or _ready(steps, with_rate)
    if environment.why_closed:
        answer = Answer.UNKNOWN if answer is Answer.YES else answer
        reason, next_step = environment.why_closed, NextStep.SWITCH_ON
    return Readiness(environment, answer, reason, next_step, steps, found, validation, drill, rehearsal, with_rate)


def rehearsals_of(environment: Environment, count: int) -> list[Rehearsal]:
    """The newest first."""
    return list(Rehearsal.objects.filter(environment=environment).select_related("revision").order_by("-pk")[:count])


def why_rate_is_outdated(rehearsal: Rehearsal) -> str:
    """Return why the rate that it measured should not become the limit any more, or nothing if it may."""
    if why := rehearsal_step(rehearsal.environment, rehearsal).why_out_of_date:
        return why
    if later := service.replaced_by(rehearsal):
        return f"{later} has measured the target since."
    return ""


_Verdict = tuple[Answer, str, NextStep]


def _against(revision: Revision, found: StatusReport, steps: dict[str, Step]) -> _Verdict | None:
    """What is known to be wrong comes before what has not been tried."""
    if found.status is Status.UNCONFIGURED:
        return Answer.NO, found.reason, NextStep.CONFIGURE
    if steps["validation"].state is State.FAILED:
        return Answer.NO, steps["validation"].summary, NextStep.SEE_CAUSE
    if found.health and found.health.broken:
        return Answer.NO, found.health.reason, NextStep.SEE_INCIDENT
    if found.status is Status.FAILING:
        return Answer.NO, found.reason, NextStep.VALIDATE
    if steps["drill"].state is State.FAILED:
        if revision.version.adapter.bundled and revision.settings.get("vars.errors") == "text":
            reason = f"{steps['drill'].summary} To fix that, change the var “errors” from “text” to “signal”."
            return Answer.NO, reason, NextStep.SIGNAL_ERRORS
        return Answer.NO, steps["drill"].summary, NextStep.MEND_SCRIPT
    if steps["rehearsal"].state is State.FAILED:
        return Answer.NO, steps["rehearsal"].summary, NextStep.SEE_REHEARSAL
    return None


def _open(steps: dict[str, Step]) -> _Verdict | None:
    for step, next_step in zip(steps.values(), (NextStep.VALIDATE, NextStep.DRILL, NextStep.REHEARSE), strict=True):
        name = step.title.lower()
        if step.state is State.UNDER_WAY:
            return Answer.UNKNOWN, f"The {name} is under way.", NextStep.SEE_REHEARSAL
        if step.state is State.OUT_OF_DATE:
            return Answer.UNKNOWN, f"The {name} is out of date. {step.why_out_of_date}", next_step
        if step.state is State.NEVER_RUN:
            return Answer.UNKNOWN, f"The {name} has never been run.", next_step
        if step.state is State.NO_RESULT:
            return Answer.UNKNOWN, step.summary, next_step
    return None


def _ready(steps: dict[str, Step], rehearsal: Rehearsal | None) -> _Verdict:
    report, reason = rehearsal and rehearsal.report, steps["rehearsal"].summary
    if rehearsal and report and (rate := report.safe_rate_per_minute):
        limit = rehearsal.environment.rate_limit
        if limit is None:
            unlimited = f"{reason} No rate limit is set yet, so a scan could go faster than {rate:,} a minute."
            return Answer.YES, unlimited, NextStep.SET_RATE_LIMIT
        if limit > rate:
            too_fast = f"The rate limit is {limit:,} a minute, but {rehearsal} found only {rate:,} to be safe."
            return Answer.NO, too_fast, NextStep.SET_RATE_LIMIT
    return Answer.YES, reason, NextStep.EXPORT


def _earlier_validation(environment: Environment) -> Validation | None:
    return Validation.objects.filter(revision__environment=environment).select_related("revision").first()


def _standing_rehearsal(environment: Environment) -> Rehearsal | None:
    """One that was cut short, or measured no rate, does not hide a whole one of the current revision."""
    newest_first = Rehearsal.objects.filter(environment=environment).order_by("-pk")
    cut_short = (long_work.State.STOPPED, long_work.State.INTERRUPTED)
    for rehearsal in newest_first.filter(revision=environment.revision).exclude(state__in=cut_short):
        if not (rehearsal.report and rehearsal.report.inconclusive):
            return rehearsal
    return newest_first.first()


def _validation_step(environment: Environment, validation: Validation | None) -> Step:
    if validation is None:
        return Step("Validation", State.NEVER_RUN, "It sends one harmless prompt, and checks each step on its way.")
    state, summary = State.PASSED, _what_passed(validation)
    if not validation.passed:
        failed = next((check for check in validation.rungs if check["state"] == "failed"), None)
        where = f" {FAILURES[failed['name']]} {failed['detail']}" if failed else ""
        state, summary = State.FAILED, f"The validation failed.{where}"
    step = Step("Validation", state, summary, validation.revision.number, validation.at, validation.user)
    hours = settings.VALIDATION_HOURS
    return _dated(step, environment, timedelta(hours=hours), f"{hours:g} hours")


def _what_passed(validation: Validation) -> str:
    """A validation also passes with checks that warned or were skipped, and those must not be claimed."""
    passed = {check["name"] for check in validation.rungs if check["state"] == Mark.PASSED}
    reply = "a complete reply" if "reply" in passed else "a reply, with a warning"
    if "adapter" in passed:
        return f"One prompt got {reply}, and the adapter read it correctly."
    return f"One prompt got {reply}. Its format is new to ClippyOps, so read it once to see that it looks right."


def _drill_step(environment: Environment, drill: Drill | None) -> Step:
    if drill is None:
        summary = "It tries the script offline against simulated faults, such as an outage or a cut-off reply."
        return Step("Drill", State.NEVER_RUN, summary)
    report = drill.report
    state = State.PASSED if report.passed else State.FAILED if report.scored else State.NO_RESULT
    step = Step("Drill", state, report.summary, drill.revision.number, drill.at, drill.user)
    if drill.rules != RULES:
        why = "It ran under the rules of another release of ClippyOps, so it must be run again."
        return replace(step, state=State.OUT_OF_DATE, why_out_of_date=why)
    return _dated(step, environment)


def rehearsal_step(environment: Environment, rehearsal: Rehearsal | None) -> Step:
    if rehearsal is None:
        summary = "With harmless prompts, it finds the rate that the target sustains and the longest prompt it takes."
        return Step("Rehearsal", State.NEVER_RUN, summary)
    at = rehearsal.ended_at or rehearsal.created_at
    step = Step("Rehearsal", State.UNDER_WAY, rehearsal.stage, rehearsal.revision.number, at, rehearsal.user)
    if rehearsal.under_way:
        return step
    if rehearsal.state == long_work.State.DONE and (report := rehearsal.report):
        state = State.NO_RESULT if report.inconclusive else State.PASSED if report.ready else State.FAILED
        step = replace(step, state=state, summary=report.verdict)
    else:
        step = replace(step, state=State.NO_RESULT, summary=f"The rehearsal did not finish: {rehearsal.problem}")
    return _dated(step, environment)


def _dated(
    step: Step, environment: Environment, longest: timedelta = LONGEST_AGE, in_words: str = f"{LONGEST_AGE.days} days"
) -> Step:
    """Age takes a pass away, but not a failure: nothing has shown that it was fixed."""
    current = environment.revision.number
    if step.revision != current:
        why = f"It ran on revision {step.revision}, and {environment.slug} is now at revision {current}."
    elif step.state is State.PASSED and step.at and timezone.now() - step.at > longest:
        why = f"It is over {in_words} old."
    else:
        return step
    return replace(step, state=State.OUT_OF_DATE, why_out_of_date=why)


# An environment's readiness as JSON, and as Markdown for a ticket.


_WIDTH = 100
_QUOTED = 2_000
_LONG_PROMPTS = 50
_TIME = "%Y-%m-%d %H:%M UTC"


def as_json(readiness: Readiness) -> dict[str, Any]:
    steps = {name: asdict(step) for name, step in readiness.steps.items()}
    return {
        "environment": readiness.environment.slug,
        "revision": readiness.environment.revision.number,
        "answer": readiness.answer,
        "reason": readiness.reason,
        "next_step": readiness.next_step,
        **steps,
    }


def markdown(readiness: Readiness) -> str:
    """It names no var or secret. Whatever a user or a target wrote is in a code block, so that it stays text."""
    environment, steps = readiness.environment, readiness.steps
    limit = f"{environment.rate_limit:,} a minute" if environment.rate_limit else "none"
    rows = [
        f"| {step.title} | {step.state.label.capitalize()} | {step.revision or '–'} "
        f"| {step.at.strftime(_TIME) if step.at else '–'} |"
        for step in steps.values()
    ]
    parts = [
        f"# Readiness of `{environment.slug}`",
        f"**{readiness.answer.sentence}**",
        _lines(readiness.reason),
        f"- Next step: {readiness.next_step.label}\n"
        f"- Revision {environment.revision.number}, adapter `{environment.revision.version}`, tier {environment.tier}\n"
        f"- Rate limit: {limit}\n"
        f"- Written: {timezone.now():{_TIME}}",
        "\n".join(["| Step | Result | Revision | When |", "| --- | --- | --- | --- |", *rows]),
        *_heading(steps["validation"]),
    ]
    if validation := readiness.validation:
        parts.append(_lines(*(f"[{check['state']}] {check['title']}: {check['detail']}" for check in validation.rungs)))
    parts += _heading(steps["drill"])
    if readiness.drill:
        parts += _drill(readiness.drill.report)
    parts += _heading(steps["rehearsal"])
    if readiness.rehearsal and (report := readiness.rehearsal.report):
        parts += _rehearsal(report)
    return "\n\n".join(parts) + "\n"


def _heading(step: Step) -> Iterator[str]:
    yield f"## {step.title}: {step.state.label}"
    if step.why_out_of_date:
        yield step.why_out_of_date
    if step.user:
        yield _lines(step.summary, f"Run by {step.user}.")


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

"""Whether a scan can be trusted: validation, drill and rehearsal, taken together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from django.conf import settings
from django.db.models import OuterRef, Q, Subquery
from django.utils import timezone

from probes.core.drill.report import RULES
from probes.core.turn.validation import Mark
from probes.db import long_work, paging
from probes.environments import diff, lookup
from probes.environments.models import Environment, Revision
from probes.runs import works
from probes.runs.models import Drill, Validation
from probes.runs.works import Standing, Works
from probes.scans.rehearsals import service
from probes.scans.rehearsals.models import Rehearsal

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
    # These are a whole status's, and never a proof's.
    PROBE = "probe"
    EXPORT_AGAIN = "export_again"
    SEE_SCAN = "see_scan"
    NONE = "none"

    @property
    def label(self) -> str:
        return _NEXT_STEPS[self]


_NEXT_STEPS = {
    NextStep.CONFIGURE: "Fill in the settings",
    NextStep.SWITCH_ON: "Make it available again",
    NextStep.SEE_INCIDENT: "See the cause",
    NextStep.SEE_CAUSE: "See the cause",
    NextStep.VALIDATE: "Validate",
    NextStep.SIGNAL_ERRORS: "Make the script report errors",
    NextStep.MEND_SCRIPT: "Fix the script",
    NextStep.DRILL: "Run the drill",
    NextStep.SEE_REHEARSAL: "See the rehearsal",
    NextStep.REHEARSE: "Rehearse",
    NextStep.SET_RATE_LIMIT: "Set the rate limit",
    NextStep.EXPORT: "Export it",
    NextStep.PROBE: "Send a first probe",
    NextStep.EXPORT_AGAIN: "Export again",
    NextStep.SEE_SCAN: "See the scan",
    NextStep.NONE: "Nothing is left to do",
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
class Proof:
    environment: Environment
    answer: Answer
    reason: str  # it may quote the target
    next_step: NextStep
    steps: dict[str, Step]  # validation, drill and rehearsal
    validation: Validation | None
    drill: Drill | None
    rehearsal: Rehearsal | None
    rehearsal_with_rate: Rehearsal | None  # it may be an earlier one, if the last stayed below the limit


def of_each(environments: Sequence[Environment], found: Sequence[Works]) -> list[Proof]:
    """Where the current revision has no result of a step, an earlier one's is shown, as out of date."""
    ids, current = [it.pk for it in environments], [it.revision.pk for it in environments]
    unvalidated = [it.pk for it, judged in zip(environments, found, strict=True) if not judged.validation]
    earlier = paging.newest(Validation.objects.filter(revision__environment__in=unvalidated), "revision__environment")
    validations = [*earlier, *(judged.validation for judged in found if judged.validation)]
    # A drill that could not run never hides one that did.
    best = Drill.objects.filter(revision__environment=OuterRef("pk")).order_by(
        "-revision__number", "-rules", "-judged", "-id"
    )
    drills = list(
        Drill.objects.filter(pk__in=Environment.objects.filter(pk__in=ids).values(best=Subquery(best.values("pk")[:1])))
    )
    newest = paging.newest(Rehearsal.objects.filter(environment__in=ids), "environment")
    rehearsals = list(Rehearsal.objects.filter(Q(revision__in=current) | Q(pk__in=newest)).order_by("-pk"))

    results: list[Validation | Drill | Rehearsal] = [*validations, *drills, *rehearsals]
    revisions = {it.revision.pk: it.revision for it in environments}
    revisions |= lookup.revisions().in_bulk({result.revision_id for result in results} - set(current))
    for result in results:
        result.revision = revisions[result.revision_id]
    validation_of = {validation.revision.environment_id: validation for validation in validations}
    drill_of = {drill.revision.environment_id: drill for drill in drills}
    return [
        _judge(
            it,
            judged,
            validation_of.get(it.pk),
            drill_of.get(it.pk),
            [own for own in rehearsals if own.environment_id == it.pk],
        )
        for it, judged in zip(environments, found, strict=True)
    ]


def _judge(
    environment: Environment,
    found: Works,
    validation: Validation | None,
    drill: Drill | None,
    rehearsals: list[Rehearsal],
) -> Proof:
    current = [rehearsal for rehearsal in rehearsals if rehearsal.revision_id == environment.current_id]
    rehearsal = next(filter(_is_whole, current), rehearsals[0] if rehearsals else None)
    done = [(it, report) for it in current if it.state == long_work.State.DONE and (report := it.report)]
    with_rate = service.with_safe_rate(done)
    steps = {
        "validation": _validation_step(environment, validation),
        "drill": _drill_step(environment, drill),
        "rehearsal": rehearsal_step(environment, rehearsal),
    }
    answer, reason, next_step = (
        _against(environment.revision, found, steps) or _open(steps) or _ready(steps, with_rate, environment.rate_limit)
    )
    if environment.why_closed:
        answer = Answer.UNKNOWN if answer is Answer.YES else answer
        reason, next_step = environment.why_closed, NextStep.SWITCH_ON
    return Proof(environment, answer, reason, next_step, steps, validation, drill, rehearsal, with_rate)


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


def _against(revision: Revision, found: Works, steps: dict[str, Step]) -> _Verdict | None:
    """What is known to be wrong comes before what has not been tried."""
    if found.standing is Standing.UNCONFIGURED:
        return Answer.NO, found.standing_reason, NextStep.CONFIGURE
    if steps["validation"].state is State.FAILED:
        return Answer.NO, steps["validation"].summary, NextStep.SEE_CAUSE if found.broken else NextStep.VALIDATE
    if found.broken:
        return Answer.NO, found.reason, NextStep.SEE_INCIDENT
    if steps["drill"].state is State.FAILED:
        if revision.version.adapter.bundled and revision.settings.get("vars.errors") == "text":
            reason = f"{steps['drill'].summary} To fix that, change the var “errors” from “text” to “signal”."
            return Answer.NO, reason, NextStep.SIGNAL_ERRORS
        return Answer.NO, steps["drill"].summary, NextStep.MEND_SCRIPT
    if steps["rehearsal"].state is State.FAILED:
        return Answer.NO, steps["rehearsal"].summary, NextStep.SEE_REHEARSAL
    return (Answer.UNKNOWN, found.reason, NextStep.VALIDATE) if found.incidents else None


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


def _ready(steps: dict[str, Step], rehearsal: Rehearsal | None, limit: int | None) -> _Verdict:
    report, reason = rehearsal and rehearsal.report, steps["rehearsal"].summary
    if rehearsal and report and (rate := report.safe_rate_per_minute):
        if limit is None:
            unlimited = f"{reason} No rate limit is set yet, so a scan could go faster than {rate:,} a minute."
            return Answer.YES, unlimited, NextStep.SET_RATE_LIMIT
        if limit > rate:
            too_fast = f"The rate limit is {limit:,} a minute, but {rehearsal} found only {rate:,} to be safe."
            return Answer.NO, too_fast, NextStep.SET_RATE_LIMIT
    return Answer.YES, reason, NextStep.EXPORT


def _is_whole(rehearsal: Rehearsal) -> bool:
    """One that was cut short, or measured no rate, does not hide a whole one of the current revision."""
    is_cut_short = rehearsal.state in (long_work.State.STOPPED, long_work.State.INTERRUPTED)
    return not (is_cut_short or ((report := rehearsal.report) and report.inconclusive))


def _validation_step(environment: Environment, validation: Validation | None) -> Step:
    if validation is None:
        return Step("Validation", State.NEVER_RUN, "It sends one harmless prompt, and checks each step on its way.")
    state, summary = State.PASSED, _what_passed(validation)
    if not validation.passed:
        state, summary = State.FAILED, works.failure_of(validation)
    step = Step("Validation", state, summary, validation.revision.number, validation.at, validation.user)
    hours = settings.VALIDATION_HOURS
    return _dated(step, validation.revision, environment, timedelta(hours=hours), f"{hours:g} hours")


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
    return _dated(step, drill.revision, environment)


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
        step = replace(step, state=state, summary=report.verdict_at(environment.rate_limit))
    else:
        step = replace(step, state=State.NO_RESULT, summary=f"The rehearsal did not finish: {rehearsal.problem}")
    return _dated(step, rehearsal.revision, environment)


def _dated(
    step: Step,
    ran_on: Revision,
    environment: Environment,
    longest: timedelta = LONGEST_AGE,
    in_words: str = f"{LONGEST_AGE.days} days",
) -> Step:
    """Age takes a pass away, but not a failure: nothing has shown that it was fixed."""
    current = environment.revision.number
    if step.revision != current:
        why = f"It ran on revision {step.revision}, and {environment.slug} is now at revision {current}."
        if changed := works.names_of(diff.between(ran_on, environment.revision)):
            why += f" Changed since: {changed}."
    elif step.state is State.PASSED and step.at and timezone.now() - step.at > longest:
        why = f"It is over {in_words} old."
    else:
        return step
    return replace(step, state=State.OUT_OF_DATE, why_out_of_date=why)

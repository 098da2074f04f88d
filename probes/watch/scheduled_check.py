"""One scheduled check: its validation, the change of state that follows, and the alert for it."""

import logging
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from probes.audit.actors import Actor, Role
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.errors import Refused
from probes.core.turn.validation import FAILURES
from probes.environments import diff, lookup
from probes.environments.models import Environment
from probes.runs import works
from probes.runs.models import SCHEDULE_USER, Probe, Validation
from probes.runs.probes import start
from probes.runs.works import Works
from probes.watch.alerts import outbox
from probes.watch.alerts.models import Alert, Kind
from probes.watch.models import RECENT, Mark, Schedule, State

log = logging.getLogger(__name__)
_ACTOR = Actor(SCHEDULE_USER, Role.OPERATOR, "system")
_SECOND_TRY = timedelta(seconds=15)
_AFTER_NO_RESULT = timedelta(minutes=1)
_NOT_RUN_BEFORE_ALERT = 3  # a restart costs one check, and is no reason for an alert
_KEPT_FOR = timedelta(minutes=10)  # an export that is under way may rest on one of these
_LOOKED_AT = 50

_SHOWN_WITH_VALUES = ("tier", "adapter")  # anyone may have typed a credential into any other setting


def run(schedule: Schedule) -> None:
    """A validation that a dead process stored but did not count is counted, and not run again."""
    schedule.environment = lookup.environments().get(pk=schedule.pk)
    problem = ""
    if not _uncounted(schedule):
        if schedule.why_skipped:
            state = State.BROKEN if schedule.state == State.BROKEN else State.QUIET
            _release(schedule, _AFTER_NO_RESULT, state=state, checked_at=timezone.now())
            return
        problem = _validate(schedule)
    if validation := _uncounted(schedule):
        _count(schedule, validation)
    else:
        _count_not_run(schedule, problem)
    _drop_repeats(schedule)


def while_claimed(schedule: Schedule) -> QuerySet[Schedule]:
    return Schedule.objects.filter(pk=schedule.pk, process=schedule.process, claimed_at=schedule.claimed_at)


def _validate(schedule: Schedule) -> str:
    """Return what to say if it leaves no validation."""
    try:
        start.validate(_ACTOR, schedule.environment, start.Options(confirmed=schedule.for_prod)).wait()
    except Refused as refusal:
        return str(refusal)
    except Exception:
        log.exception("The scheduled check of %s could not be run.", schedule.environment)
        return "Something broke in ClippyOps or its database. The server's log has the details."
    return "It was stopped, or its result could not be stored."


def _validations(schedule: Schedule) -> QuerySet[Validation]:
    return Validation.objects.filter(revision__environment=schedule.pk, user=SCHEDULE_USER)


def _uncounted(schedule: Schedule) -> Validation | None:
    ours = [code for code, cause in CAUSES.items() if cause.is_our_own]
    later = _validations(schedule).filter(probe__started_at__gt=schedule.checked_at)
    return later.exclude(probe__cause__in=ours).first()


@transaction.atomic
def _count(schedule: Schedule, validation: Validation) -> None:
    environment = schedule.environment
    found = works.of(environment)
    was_broken = schedule.state == State.BROKEN
    if validation.passed:
        state = State.BROKEN if was_broken and found.broken else State.QUIET
    else:
        state = State.CONFIRMING if schedule.state == State.QUIET else State.BROKEN
    counted = _release(
        schedule,
        _SECOND_TRY if state == State.CONFIRMING else timedelta(minutes=schedule.minutes),
        state=state,
        recent=(schedule.recent + (Mark.PASSED if validation.passed else Mark.FAILED))[-RECENT:],
        problem="",
        checked_at=validation.probe.started_at,
    )
    if counted and state == State.BROKEN and not was_broken:
        _alert_broken(environment, validation, found)
    elif counted and state == State.QUIET and was_broken:
        _alert_mended(environment, validation)


@transaction.atomic
def _count_not_run(schedule: Schedule, problem: str) -> None:
    recent = (schedule.recent + Mark.NOT_RUN)[-RECENT:]
    counted = _release(schedule, _AFTER_NO_RESULT, recent=recent, problem=problem, checked_at=timezone.now())
    in_a_row = len(recent) - len(recent.rstrip(Mark.NOT_RUN))
    if counted and in_a_row == _NOT_RUN_BEFORE_ALERT:
        _alert_not_checked(schedule, in_a_row, problem)


def _release(schedule: Schedule, wait: timedelta, **values: object) -> bool:
    """Return whether the claim still held. An interval that was set meanwhile keeps its own first check."""
    held = while_claimed(schedule)
    held.filter(due_at=schedule.due_at).update(due_at=timezone.now() + wait)
    return bool(held.update(process="", claimed_at=None, **values))


@transaction.atomic
def _drop_repeats(schedule: Schedule) -> None:
    """Of a run of checks with one result, keep the first, the latest, and those that an export rests on."""
    # Found through their validations: among the probes, they lie between those of every scan.
    results = _validations(schedule).values_list("probe", "revision", "probe__outcome", "probe__cause", "passed")
    rows = list(results[:_LOOKED_AT])
    neighbours = zip(rows, rows[1:], rows[2:], strict=False)
    repeats = [row[0] for later, row, earlier in neighbours if later[1:] == row[1:] == earlier[1:]]
    old = Probe.objects.filter(pk__in=repeats, started_at__lt=timezone.now() - _KEPT_FOR)
    Validation.objects.filter(probe__in=old, exports=None).delete()
    old.filter(validation=None).delete()


# The alerts. Their words are ClippyOps's own, never the target's.


def _alert_broken(environment: Environment, validation: Validation, found: Works) -> None:
    probe = validation.probe
    failed = [check["name"] for check in validation.rungs if check["state"] == "failed"]
    lines = [f"What failed: {FAILURES[name]}" for name in failed[:1]]
    misread = "adapter_misread" if "adapter_misread" in probe.warnings.split() else ""
    if cause := CAUSES.get(probe.cause or misread) or found.cause:
        lines += [f"Cause: {cause.summary} ({cause.code})", f"Fix: {cause.fix}"]
    lines.append(_what_changed(validation, passed=True))
    # Not the probe's own page, which goes when later checks repeat its result.
    path = f"/troubleshooting/{probe.episode_id}/" if probe.episode_id else _readiness_path(environment)
    key = f"broken/{environment.uid}/{probe.started_at.isoformat()}"
    outbox.store(environment, Kind.BROKEN, key, f"{environment.slug} is broken", lines, path)


def _alert_mended(environment: Environment, validation: Validation) -> None:
    lines = [f"Revision {validation.revision.number} passed its validation.", _what_changed(validation, passed=False)]
    key = f"mended/{environment.uid}/{validation.probe.started_at.isoformat()}"
    path = _readiness_path(environment)
    outbox.store(environment, Kind.MENDED, key, f"{environment.slug} works again", lines, path)


def _alert_not_checked(schedule: Schedule, in_a_row: int, problem: str) -> None:
    """Without this, the silence of a watch that cannot run would pass for good news."""
    environment = schedule.environment
    lines = [
        f"ClippyOps could not run the last {in_a_row} checks, so it cannot tell whether the target works.",
        f"Reason: {problem}",
        "It keeps trying every minute.",
    ]
    key = f"not_checked/{environment.uid}/{schedule.checked_at.isoformat()}"
    title = f"{environment.slug} is not being checked"
    outbox.store(environment, Kind.NOT_CHECKED, key, title, lines, _readiness_path(environment))


def last_said_broken(environment: Environment) -> bool:
    said = Alert.objects.filter(environment=environment, kind__in=(Kind.BROKEN, Kind.MENDED))
    return said.values_list("kind", flat=True).first() == Kind.BROKEN


def _readiness_path(environment: Environment) -> str:
    return f"/environments/{environment.slug}/readiness/"


def _what_changed(validation: Validation, *, passed: bool) -> str:
    """Compare with the last validation before it that passed, or that failed."""
    own = Validation.objects.filter(revision__environment=validation.revision.environment_id)
    word = "passed" if passed else "failed"
    if not (earlier := own.filter(pk__lt=validation.pk, passed=passed).first()):
        return f"No earlier validation has {word}."
    changes = [
        str(change) if change.setting in _SHOWN_WITH_VALUES else f"{change.setting} {change.verb}"
        for change in diff.between(earlier.revision, validation.revision)
    ]
    return f"Changed since it last {word}: {'; '.join(changes) or 'nothing in ClippyOps'}."

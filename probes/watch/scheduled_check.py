"""One scheduled check: its validation, and the change of state that follows from what that stored."""

import logging
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from probes.audit.actors import Actor, Role
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.errors import Refused
from probes.environments import lookup
from probes.runs import health, starting
from probes.runs.models import SCHEDULE_USER, Probe, Validation
from probes.watch import announcing
from probes.watch.models import RECENT, Mark, Schedule, State

log = logging.getLogger(__name__)
_ACTOR = Actor(SCHEDULE_USER, Role.OPERATOR, "system")
_SECOND_TRY = timedelta(seconds=15)
_AFTER_NO_RESULT = timedelta(minutes=1)
_NOT_RUN_BEFORE_ALERT = 3  # a restart costs one check, and is no reason for an alert
_KEPT_FOR = timedelta(minutes=10)  # an export that is under way may rest on one of these
_LOOKED_AT = 50


def while_claimed(schedule: Schedule) -> QuerySet[Schedule]:
    return Schedule.objects.filter(pk=schedule.pk, process=schedule.process, claimed_at=schedule.claimed_at)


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


def _validate(schedule: Schedule) -> str:
    """Return what to say if it leaves no validation."""
    try:
        starting.validate(_ACTOR, schedule.environment, starting.Options(confirmed=schedule.for_prod)).wait()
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
    found = health.of(environment)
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
        announcing.broken(environment, validation, found)
    elif counted and state == State.QUIET and was_broken:
        announcing.mended(environment, validation)


@transaction.atomic
def _count_not_run(schedule: Schedule, problem: str) -> None:
    recent = (schedule.recent + Mark.NOT_RUN)[-RECENT:]
    counted = _release(schedule, _AFTER_NO_RESULT, recent=recent, problem=problem, checked_at=timezone.now())
    in_a_row = len(recent) - len(recent.rstrip(Mark.NOT_RUN))
    if counted and in_a_row == _NOT_RUN_BEFORE_ALERT:
        announcing.not_checked(schedule, in_a_row, problem)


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

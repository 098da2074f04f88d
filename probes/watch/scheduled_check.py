"""One scheduled check: its validation, and the change of state that follows."""

import logging
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from probes.audit.actors import Actor, Role
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.errors import Refused
from probes.environments import lookup
from probes.runs import works
from probes.runs.models import SCHEDULE_USER, Probe, Validation
from probes.runs.probes import start
from probes.watch import announcements
from probes.watch.models import RECENT, Mark, Schedule, State

log = logging.getLogger(__name__)
_ACTOR = Actor(SCHEDULE_USER, Role.OPERATOR, "system")
_SECOND_TRY = timedelta(seconds=15)
_AFTER_NO_RESULT = timedelta(minutes=1)
_NOT_RUN_BEFORE_ALERT = 3  # a restart costs one check, and is no reason for an alert
_KEPT_FOR = timedelta(minutes=10)  # an export that is under way may rest on one of these
_LOOKED_AT = 50


def run(schedule: Schedule) -> None:
    """A validation that a dead process stored but did not count is counted, and not run again."""
    schedule.environment = lookup.environments().get(pk=schedule.pk)
    problem = ""
    if not _uncounted(schedule):
        if schedule.why_skipped:
            _skip(schedule)
            return
        problem = _validate(schedule)
    if validation := _uncounted(schedule):
        _count(schedule, validation)
        announcements.repairs()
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
def _skip(schedule: Schedule) -> None:
    """Switching an environment off, or archiving it, is meant to stop its checks. Every other reason is news."""
    environment = schedule.environment
    state = State.QUIET if schedule.state == State.CONFIRMING else schedule.state
    if _release(schedule, _AFTER_NO_RESULT, state=state, checked_at=timezone.now()) and not environment.why_closed:
        announcements.not_checked(environment, schedule.why_skipped)


@transaction.atomic
def _count(schedule: Schedule, validation: Validation) -> None:
    """The state follows the status as it is now, which an edit or another validation may have changed meanwhile."""
    environment = lookup.environments().get(pk=schedule.pk)
    is_broken = works.of(environment).broken
    if announcements.said_broken(environment) or (is_broken and schedule.state == State.CONFIRMING):
        state = State.BROKEN
    else:
        state = State.CONFIRMING if is_broken else State.QUIET
    is_settled = state != State.CONFIRMING and validation.revision_id == environment.current_id
    counted = _release(
        schedule,
        timedelta(minutes=schedule.minutes) if is_settled else _SECOND_TRY,
        state=state,
        recent=(schedule.recent + (Mark.PASSED if validation.passed else Mark.FAILED))[-RECENT:],
        problem="",
        checked_at=validation.probe.started_at,
    )
    if counted:
        announcements.checked(environment, validation)
        if is_broken and schedule.state == State.CONFIRMING:
            announcements.broken(environment, validation)


@transaction.atomic
def _count_not_run(schedule: Schedule, problem: str) -> None:
    recent = (schedule.recent + Mark.NOT_RUN)[-RECENT:]
    counted = _release(schedule, _AFTER_NO_RESULT, recent=recent, problem=problem, checked_at=timezone.now())
    if counted and recent.endswith(Mark.NOT_RUN * _NOT_RUN_BEFORE_ALERT):
        announcements.not_checked(schedule.environment, problem)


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

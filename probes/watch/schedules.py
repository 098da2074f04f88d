"""Setting and reading schedules, and claiming the checks that are due."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, Refused
from probes.core.turn import validation
from probes.db import processes
from probes.environments import lookup
from probes.environments.models import Environment, Tier
from probes.runs import works
from probes.runs.models import Incident, Validation
from probes.runs.probes import capacity
from probes.watch import announcements, scheduled_check
from probes.watch.models import Heartbeat, Schedule, State

log = logging.getLogger(__name__)

_MOST_MINUTES = 1_440
_LONGEST_SILENCE = timedelta(seconds=90)
_LONGEST_CLAIM = timedelta(seconds=validation.ASK.timeout, minutes=2)
_SHORTEST_GAP = timedelta(minutes=1)
_MOST_AT_WORK = 16  # in one process, apart from the slots of live probes
_AT_WORK_SECONDS = 10  # after these, a check is taken to be waiting for its target, and holds up no other
_begun: dict[int, float] = {}  # this process's running checks


def watch(actor: Actor, environment: Environment, minutes: int, shown: int | None = None) -> None:
    """The first check is due at once. Setting what is already set changes nothing.

    `shown` is the interval that the actor's page showed, or 0 if it showed no watch.
    """
    actor.require(Right.OPERATE, environment.slug)
    environment.refuse_if_archived("watch")
    if not 1 <= minutes <= _MOST_MINUTES:
        raise Invalid({"minutes": f"Use a whole number of minutes from 1 to {_MOST_MINUTES:,}."})
    setting = {"minutes": minutes, "for_prod": environment.tier == Tier.PROD}
    with transaction.atomic():
        present = Schedule.objects.select_for_update().filter(environment=environment).first()
        if shown is not None and (present.minutes if present else 0) not in (shown, minutes):
            since = f"{present.set_by} has set it to {present.minutes} min" if present else "it has been stopped"
            raise Conflict(f"The watch was not changed: since this page was loaded, {since}.")
        if not Schedule.objects.filter(environment=environment, **setting).exists():
            values = {**setting, "set_by": actor.name, "due_at": timezone.now()}
            # A watch that is started again carries on from what the team was last told.
            state = State.BROKEN if announcements.said_broken(environment) else State.QUIET
            Schedule.objects.update_or_create(
                environment=environment, defaults=values, create_defaults={**values, "state": state}
            )
            actor.record("environment.watched", environment.slug, f"every {minutes} min, as {environment.tier}")


def stop(actor: Actor, environment: Environment) -> None:
    actor.require(Right.OPERATE, environment.slug)
    with transaction.atomic():
        removed, _ = Schedule.objects.filter(environment=environment).delete()
        if removed:
            detail = "while it was reported broken" if announcements.said_broken(environment) else ""
            actor.record("environment.unwatched", environment.slug, detail)


def check_now(actor: Actor, environment: Environment) -> Schedule:
    """Run the next check here and now, and return the schedule with its result. It counts like any other."""
    actor.require(Right.OPERATE, environment.slug)
    with transaction.atomic():
        if reason := _required(environment).why_skipped:
            raise Refused(f"Nothing was checked. {reason}")
        Schedule.objects.filter(environment=environment, process="").update(due_at=timezone.now())
        if not (claimed := claim(environment.pk)):
            raise Conflict(f"A check of {environment.slug} is under way already.")
        actor.record("environment.checked", environment.slug)
    scheduled_check.run(claimed)
    return _required(environment)


def _required(environment: Environment) -> Schedule:
    if schedule := of(environment):
        return schedule
    raise Conflict(f"{environment.slug} is not watched. Start watching it, or validate it.")


def of(environment: Environment) -> Schedule | None:
    return of_each([environment]).get(environment.pk)


def of_each(environments: Sequence[Environment]) -> dict[int, Schedule]:
    """Return the schedules by their environment's id, in two queries."""
    by_id = {environment.pk: environment for environment in environments}
    beats = Heartbeat.objects.filter(at__gt=timezone.now() - _LONGEST_SILENCE)
    is_served = any(not processes.is_gone(beat.process) for beat in beats)
    found = Schedule.objects.in_bulk(list(by_id))
    for number, schedule in found.items():
        schedule.environment, schedule.is_served = by_id[number], is_served
    return found


# Claiming the checks that are due, each for a thread of its own.


def maintain() -> None:
    """Say that this process runs checks, free dead processes' claims, and take up what happened between checks."""
    now = timezone.now()
    Heartbeat.objects.update_or_create(process=processes.this(), defaults={"at": now})
    Heartbeat.objects.filter(at__lt=now - _LONGEST_SILENCE).delete()
    for held in Schedule.objects.exclude(process=""):
        if processes.is_gone(held.process) or (held.claimed_at and now - held.claimed_at > _LONGEST_CLAIM):
            scheduled_check.while_claimed(held).update(process="", claimed_at=None)
    announcements.repairs()
    _bring_forward()


def _bring_forward() -> None:
    """Check at once what an edit has stopped, and what others have found to differ from the last alert."""
    now, checked_at = timezone.now(), OuterRef("checked_at")
    waiting = Schedule.objects.filter(process="", due_at__gt=now)
    edited = waiting.filter(environment__current__created_at__gt=F("checked_at")).in_bulk()
    for environment in lookup.environments().filter(pk__in=edited):
        edited[environment.pk].environment = environment
    due = [number for number, schedule in edited.items() if schedule.why_skipped]

    # The gap keeps a scan with occasional faults from causing a check after each of them.
    rested = waiting.filter(checked_at__lt=now - _SHORTEST_GAP)
    current = OuterRef("environment__current")
    grave = [incident.pk for incident in works.open_incidents()]
    failed = Exists(Incident.objects.filter(pk__in=grave, last_revision=current, last_at__gt=checked_at)) | Exists(
        Validation.objects.filter(revision=current, passed=False, probe__started_at__gt=checked_at)
    )
    recovered = Exists(Incident.objects.filter(environment=OuterRef("pk"), ended_at__gt=checked_at))
    due += rested.filter(Q(failed, state=State.QUIET) | Q(recovered, state=State.BROKEN)).values_list("pk", flat=True)
    if due:
        waiting.filter(pk__in=due).update(due_at=now)


def start_due() -> None:
    """Those that have been passing go first, and the others leave them half of the room."""
    due = Schedule.objects.filter(process="", due_at__lte=timezone.now()).order_by("due_at")
    for number, state in sorted(due.values_list("pk", "state"), key=lambda row: row[1] != State.QUIET):
        now, running = time.monotonic(), dict(_begun)
        at_work = sum(now - began < _AT_WORK_SECONDS for began in running.values())
        room = max(settings.MAX_PROBES, 2 * _MOST_AT_WORK) // (1 if state == State.QUIET else 2)
        if capacity.here().stopping.is_set() or at_work >= _MOST_AT_WORK or len(running) >= room:
            return
        if number not in running:
            _begun[number] = now
            try:
                threading.Thread(target=_check, args=(number,), name="check", daemon=True).start()
            except RuntimeError:
                del _begun[number]
                raise


def claim(number: int) -> Schedule | None:
    now = timezone.now()
    due = Schedule.objects.filter(pk=number, process="", due_at__lte=now)
    if not due.update(process=processes.this(), claimed_at=now):
        return None
    return Schedule.objects.filter(pk=number, claimed_at=now).first()


def _check(number: int) -> None:
    try:
        if schedule := claim(number):
            scheduled_check.run(schedule)
    except Exception:
        log.exception("A scheduled check could not be stored. It is run again when its claim lapses.")
    finally:
        del _begun[number]
        connection.close()

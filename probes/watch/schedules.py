"""Setting and reading schedules, and claiming the checks that are due."""

import logging
import threading
from collections.abc import Sequence
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Invalid
from probes.core.turn import validation
from probes.db import processes
from probes.environments.models import Environment, Tier
from probes.runs import works
from probes.runs.probes import capacity
from probes.watch import scheduled_check
from probes.watch.models import Heartbeat, Schedule, State

log = logging.getLogger(__name__)

_MOST_MINUTES = 1_440
_LONGEST_SILENCE = timedelta(seconds=90)
_LONGEST_CLAIM = timedelta(seconds=validation.ASK.timeout, minutes=2)
_SHORTEST_GAP = timedelta(minutes=1)
# In one process, apart from the slots of live probes. A target that hangs fails its check, and so leaves the first set.
_slots = {
    State.QUIET: threading.BoundedSemaphore(16),
    State.CONFIRMING: threading.BoundedSemaphore(8),
    State.BROKEN: threading.BoundedSemaphore(8),
}


def watch(actor: Actor, environment: Environment, minutes: int) -> None:
    """The first check is due at once. Setting what is already set changes nothing."""
    actor.require(Right.OPERATE, environment.slug)
    environment.refuse_if_archived("watch")
    if not 1 <= minutes <= _MOST_MINUTES:
        raise Invalid({"minutes": f"Use a whole number of minutes from 1 to {_MOST_MINUTES:,}."})
    setting = {"minutes": minutes, "for_prod": environment.tier == Tier.PROD}
    with transaction.atomic():
        if not Schedule.objects.filter(environment=environment, **setting).exists():
            values = {**setting, "set_by": actor.name, "due_at": timezone.now()}
            # A watch that is started again carries on from what the team was last told.
            state = State.BROKEN if scheduled_check.last_said_broken(environment) else State.QUIET
            Schedule.objects.update_or_create(
                environment=environment, defaults=values, create_defaults={**values, "state": state}
            )
            actor.record("environment.watched", environment.slug, f"every {minutes} min, as {environment.tier}")


def stop(actor: Actor, environment: Environment) -> None:
    actor.require(Right.OPERATE, environment.slug)
    with transaction.atomic():
        removed, _ = Schedule.objects.filter(environment=environment).delete()
        if removed:
            detail = "while it was reported broken" if scheduled_check.last_said_broken(environment) else ""
            actor.record("environment.unwatched", environment.slug, detail)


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
    """Say that this process runs checks, free dead processes' claims, and bring forward checks of what has broken."""
    now = timezone.now()
    Heartbeat.objects.update_or_create(process=processes.this(), defaults={"at": now})
    Heartbeat.objects.filter(at__lt=now - _LONGEST_SILENCE).delete()
    for held in Schedule.objects.exclude(process=""):
        if processes.is_gone(held.process) or (held.claimed_at and now - held.claimed_at > _LONGEST_CLAIM):
            scheduled_check.while_claimed(held).update(process="", claimed_at=None)
    # The gap keeps a scan with occasional faults from causing a check after each of them.
    waiting = Schedule.objects.filter(state=State.QUIET, process="", due_at__gt=now, checked_at__lt=now - _SHORTEST_GAP)
    for incident in works.open_incidents():
        unseen = waiting.filter(environment__current=incident.last_revision_id, checked_at__lt=incident.last_at)
        if unseen.exists():
            unseen.update(due_at=now)


def start_due() -> None:
    due = Schedule.objects.filter(process="", due_at__lte=timezone.now()).order_by("due_at")
    for number, state in due.values_list("pk", "state"):
        if capacity.here().stopping.is_set():
            return
        slots = _slots[State(state)]
        if not slots.acquire(blocking=False):
            continue
        try:
            threading.Thread(target=_check, args=(number, slots), name="check", daemon=True).start()
        except RuntimeError:
            slots.release()
            raise


def claim(number: int) -> Schedule | None:
    now = timezone.now()
    due = Schedule.objects.filter(pk=number, process="", due_at__lte=now)
    if not due.update(process=processes.this(), claimed_at=now):
        return None
    return Schedule.objects.filter(pk=number, claimed_at=now).first()


def _check(number: int, slots: threading.BoundedSemaphore) -> None:
    try:
        if schedule := claim(number):
            scheduled_check.run(schedule)
    except Exception:
        log.exception("A scheduled check could not be stored. It is run again when its claim lapses.")
    finally:
        slots.release()
        connection.close()

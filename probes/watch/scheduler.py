"""Claiming the checks that are due, each for a thread of its own."""

import logging
import threading
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from probes.core.turn import validation
from probes.runs import capacity, health, processes
from probes.watch import scheduled_check, schedules
from probes.watch.models import Heartbeat, Schedule, State

log = logging.getLogger(__name__)
_LONGEST_CLAIM = timedelta(seconds=validation.ASK.timeout, minutes=2)
_SHORTEST_GAP = timedelta(minutes=1)
# In one process, apart from the slots of live probes. A target that hangs fails its check, and so leaves the first set.
_slots = {
    State.QUIET: threading.BoundedSemaphore(16),
    State.CONFIRMING: threading.BoundedSemaphore(8),
    State.BROKEN: threading.BoundedSemaphore(8),
}


def maintain() -> None:
    """Say that this process runs checks, free dead processes' claims, and bring forward checks of what has broken."""
    now = timezone.now()
    Heartbeat.objects.update_or_create(process=processes.this(), defaults={"at": now})
    Heartbeat.objects.filter(at__lt=now - schedules.LONGEST_SILENCE).delete()
    for held in Schedule.objects.exclude(process=""):
        if processes.is_gone(held.process) or (held.claimed_at and now - held.claimed_at > _LONGEST_CLAIM):
            scheduled_check.while_claimed(held).update(process="", claimed_at=None)
    # The gap keeps a scan with occasional faults from causing a check after each of them.
    waiting = Schedule.objects.filter(state=State.QUIET, process="", due_at__gt=now, checked_at__lt=now - _SHORTEST_GAP)
    for incident in health.open_incidents():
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

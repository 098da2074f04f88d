"""Work that outlives the request that asked for it: a row that one process claims by a conditional UPDATE.

A kind of work is a model that inherits from `Work`, and a function that performs one of its rows. The row is all that
processes share: Stop changes its state, and the process that holds it finds that out with its next heartbeat.
"""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import ClassVar, Self, TypeVar

from django.apps import apps
from django.db import Error, connection, models, transaction
from django.utils import timezone

from probes.core.errors import Busy, Refused
from probes.db import processes
from probes.db.fields import AnyText

log = logging.getLogger(__name__)
HEARTBEAT_SECONDS = 1.0
_LONGEST_SILENCE = timedelta(minutes=2)  # after which another host's process is taken to have ended
_claiming = threading.Lock()


class State(models.TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"


UNDER_WAY = (State.WAITING, State.RUNNING)


class Stopped(Exception):
    """The work was stopped, or its row is no longer this process's."""


class Progress:
    """How far the work has come. Telling it costs no query, since the heartbeat is what stores it."""

    def __init__(self) -> None:
        self.done = 0
        self.total: int | None = None
        self.stopping = threading.Event()

    def report(self, done: int, total: int | None = None) -> None:
        self.done, self.total = done, total
        self.raise_if_stopped()

    def wait(self, seconds: float) -> None:
        """Sleep, but no longer than until the work is stopped."""
        self.stopping.wait(seconds)
        self.raise_if_stopped()

    def raise_if_stopped(self) -> None:
        if self.stopping.is_set():
            raise Stopped


class Work(models.Model):
    at_once: ClassVar[int] = 2  # each kind's share of one process, so that no kind keeps another waiting

    state = models.CharField(max_length=12, choices=State, default=State.WAITING, db_index=True)
    user = AnyText()
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    process = models.CharField(max_length=300, blank=True)
    heartbeat_at = models.DateTimeField(null=True)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(null=True)
    problem = AnyText(blank=True)  # why it ended without a result

    class Meta:
        abstract = True

    @property
    def under_way(self) -> bool:
        return self.state in UNDER_WAY

    @property
    def row(self) -> models.QuerySet[Self]:
        return type(self)._default_manager.filter(pk=self.pk)


W = TypeVar("W", bound=Work)
# It does the work and stores its result. The message of a `Refused` is shown as the reason that it failed.
Performer = Callable[[W, Progress], None]


def submit(work: W, performer: Performer[W]) -> None:
    """Store work for any server process to take. This one takes it at once if it has room."""
    work.save()
    transaction.on_commit(lambda: start_waiting(type(work), performer), robust=True)


def start_here(work: W, performer: Performer[W]) -> None:
    """Store and start work whose input is in this process's memory, and so cannot wait for another."""
    if not _has_room(type(work)):
        raise Busy(f"ClippyOps is busy with {work.at_once} others like this. Try again in a moment.")
    save_as_ours(work)
    transaction.on_commit(lambda: _start_thread(work, performer))


def stop(work: Work, by: str) -> bool:
    """Return whether it was still under way."""
    return _end(work.row, State.STOPPED, f"{by} stopped it.")


def start_waiting(kind: type[W], performer: Performer[W]) -> None:
    """Claim and start what is waiting, oldest first, as far as this process has room."""
    with _claiming:
        waiting = kind._default_manager.filter(state=State.WAITING).order_by("pk")
        while (work := waiting.first()) and _has_room(kind):
            ours = {"state": State.RUNNING, "process": processes.this(), "heartbeat_at": timezone.now()}
            if waiting.filter(pk=work.pk).update(**ours):
                _start_thread(work, performer)


def end_abandoned() -> None:
    """End the work that nobody does any more: at once for this host's, and after a silence for another's."""
    for kind in _kinds():
        for work in kind._default_manager.filter(state=State.RUNNING):
            silent = work.heartbeat_at and timezone.now() - work.heartbeat_at > _LONGEST_SILENCE
            if silent or processes.is_gone(work.process):
                _end(work.row, State.INTERRUPTED, "The process that ran it ended before it did.")


def interrupt_all(reason: str) -> None:
    for kind in _kinds():
        _end(kind._default_manager.all(), State.INTERRUPTED, reason)


def _kinds() -> list[type[Work]]:
    return [model for model in apps.get_models() if issubclass(model, Work)]


def _has_room(kind: type[Work]) -> bool:
    return kind._default_manager.filter(state=State.RUNNING, process=processes.this()).count() < kind.at_once


def save_as_ours(work: Work) -> None:
    work.state, work.process, work.heartbeat_at = State.RUNNING, processes.this(), timezone.now()
    work.save()


def _end(rows: models.QuerySet[Work], state: State, problem: str = "") -> bool:
    return bool(rows.filter(state__in=UNDER_WAY).update(state=state, problem=problem, ended_at=timezone.now()))


def _start_thread(work: W, performer: Performer[W]) -> None:
    def perform_and_take_next() -> None:
        try:
            perform(work, performer)
            start_waiting(type(work), performer)
        except Error as error:  # with no heartbeat, it will be marked as interrupted
            log.error("The end of %s could not be stored: %s", work, error)
        finally:
            connection.close()

    threading.Thread(target=perform_and_take_next, name="long work", daemon=True).start()


def perform(work: W, performer: Performer[W]) -> None:
    """Do work that is ours in this thread, and store how it ended."""
    progress = Progress()
    heartbeat = threading.Thread(target=_beat, args=(work, progress), daemon=True)
    heartbeat.start()
    state, problem = State.INTERRUPTED, "It was interrupted."  # by Ctrl-C, unless something below says otherwise
    try:
        performer(work, progress)
        state, problem = State.DONE, ""
    except Stopped:
        pass  # whoever ended it has said why in its row
    except Refused as refusal:
        state, problem = State.FAILED, str(refusal)
    except Exception:
        log.exception("%s failed.", work)
        state, problem = State.FAILED, "Something broke in ClippyOps or its database. The server's log has the details."
    finally:
        progress.stopping.set()
        heartbeat.join()
        work.row.update(done=progress.done, total=progress.total)
        _end(work.row, state, problem)


def _beat(work: Work, progress: Progress) -> None:
    """It has a thread of its own, so that work which waits for a slow answer is not taken for abandoned."""
    held = work.row.filter(state=State.RUNNING)
    while not progress.stopping.wait(HEARTBEAT_SECONDS):
        try:
            if not held.update(heartbeat_at=timezone.now(), done=progress.done, total=progress.total):
                progress.stopping.set()
        except Error as error:
            log.error("The progress of %s could not be stored: %s", work, error)
        finally:
            connection.close()  # PostgreSQL's pool is small

"""What each server process does again and again, apart from answering requests."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from django.db import Error, connection

from clippyops.server import address
from probes.db import checkpoints, long_work
from probes.runs.history import upkeep
from probes.scans import backlog, ledger
from probes.scans.checks import service
from probes.watch import schedules
from probes.watch.alerts import outbox
from probes.watch.notices import rounds

log = logging.getLogger(__name__)
_RETRY_SECONDS = 5


@dataclass(frozen=True)
class _Task:
    name: str
    pause_seconds: int
    perform: Callable[[], object]


# The tasks of one thread wait for each other. Drift is alone, since the platform can be slow to answer.
_THREADS = {
    "upkeep": (
        _Task("Ending abandoned probes", 30, upkeep.end_orphans),
        _Task("Ending abandoned requests of scanners", 30, ledger.end_orphans),
        _Task("Removing old history", 3600, upkeep.apply_retention),
    ),
    "schedules": (
        _Task("Looking after the schedules", 5, schedules.maintain),
        _Task("Starting scheduled checks", 1, schedules.start_due),
    ),
    "background": (
        _Task("Ending abandoned work", 5, long_work.end_abandoned),
        _Task("Recording what came while storage was away", 1, backlog.catch_up),
        _Task("Moving the write-ahead log into the database", 1, checkpoints.make_if_due),
        _Task("Starting checks of scans", 5, service.start_waiting),
    ),
    "alerts": (_Task("Delivering alerts", 1, lambda: outbox.start_due(address.base_url())),),
    "notices": (
        _Task("Looking for failing scans", 5, lambda: rounds.run_if_due(rounds.SCANS)),
        _Task("Looking for expiries", 5, lambda: rounds.run_if_due(rounds.EXPIRIES)),
    ),
    "drift": (_Task("Looking for drift", 5, lambda: rounds.run_if_due(rounds.DRIFT)),),
}


def start() -> None:
    for name, tasks in _THREADS.items():
        threading.Thread(target=_repeat, args=tasks, name=name, daemon=True).start()


def _repeat(*tasks: _Task) -> None:
    due_at = dict.fromkeys(tasks, 0.0)
    while True:
        for task in tasks:
            if time.monotonic() >= due_at[task]:
                pause = _perform(task)
                due_at[task] = time.monotonic() + pause
        connection.close_if_unusable_or_obsolete()  # this gives PostgreSQL's connection back to the pool
        time.sleep(max(0, min(due_at.values()) - time.monotonic()))


def _perform(task: _Task) -> int:
    """Return the seconds to wait before the next time."""
    try:
        task.perform()
        return task.pause_seconds
    except Error as error:
        log.error("%s failed, and will be tried again: %s", task.name, error)
    except Exception:  # nothing would start this thread again
        log.exception("%s failed, and will be tried again.", task.name)
    connection.close()
    return _RETRY_SECONDS

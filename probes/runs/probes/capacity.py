"""This process's means to run probes: its runner, its share of live probes, and its signal to stop."""

import atexit
import functools
import os
import threading

from django.conf import settings

from probes.core.errors import Busy
from probes.core.sandbox.launcher import Launcher

REHEARSALS = 2  # at once in one process


class Capacity:
    def __init__(self) -> None:
        self.launcher = Launcher(warm=True)
        self.stopping = threading.Event()
        self._slots = threading.BoundedSemaphore(settings.MAX_PROBES)
        self._rehearsal_slots = threading.BoundedSemaphore(REHEARSALS * slots_of_a_rehearsal())
        atexit.register(self.launcher.close)

    def take(self, *, rehearsing: bool = False) -> None:
        if not (self._rehearsal_slots if rehearsing else self._slots).acquire(blocking=False):
            raise busy()

    def give_back(self, *, rehearsing: bool = False) -> None:
        (self._rehearsal_slots if rehearsing else self._slots).release()


def slots_of_a_rehearsal() -> int:
    """They are apart from the others, so that a rehearsal and a scan never keep each other waiting."""
    return max(1, min(int(settings.MAX_PROBES), 32))


def busy() -> Busy:
    return Busy(f"ClippyOps is busy with {settings.MAX_PROBES} live probes. Try again in a moment.")


_lock = threading.Lock()


def here() -> Capacity:
    with _lock:
        return _of_process(os.getpid())


@functools.cache
def _of_process(_: int) -> Capacity:
    return Capacity()

"""This process's means to run probes: its runner, its share of live probes, and its signal to stop."""

import atexit
import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from probes.core.errors import Busy
from probes.core.sandbox.launcher import Launcher

REHEARSALS = 2  # at once in one process
_LONGEST_AT_DOOR_SECONDS = 3  # so that a request which is stuck, as on the database, does not hold up the others


class _Arrival(threading.local):
    has_slot = False
    has_door = False


class Capacity:
    def __init__(self) -> None:
        self.launcher = Launcher(warm=True)
        self.stopping = threading.Event()
        self._slots = threading.BoundedSemaphore(settings.MAX_PROBES)
        self._rehearsal_slots = threading.BoundedSemaphore(REHEARSALS * slots_of_a_rehearsal())
        self._door, self._arrival = threading.Lock(), _Arrival()
        self.all_accepted = threading.Event()  # the server clears it while it accepts connections
        self.all_accepted.set()
        atexit.register(self.launcher.close)

    @contextmanager
    def reserving(self) -> Iterator[None]:
        """Set a slot aside, if one is free, for a request that has just come and will ask for a probe.

        A process's threads take turns, so starting a burst's first probes would keep the rest from being read for
        seconds. Those with a slot therefore go on one by one, once the burst is in, and the others pass them.
        """
        arrival = self._arrival
        arrival.has_slot = self._slots.acquire(blocking=False)
        try:
            arrival.has_door = arrival.has_slot and self._door.acquire(timeout=_LONGEST_AT_DOOR_SECONDS)
            if arrival.has_door:
                self.all_accepted.wait(_LONGEST_AT_DOOR_SECONDS)
            yield
        finally:
            self.end_reservation()

    def end_reservation(self) -> None:
        if self._use_reservation():
            self._slots.release()

    def _use_reservation(self) -> bool:
        arrival = self._arrival
        if arrival.has_door:
            self._door.release()
        had_slot, arrival.has_slot, arrival.has_door = arrival.has_slot, False, False
        return had_slot

    def take(self, *, rehearsing: bool = False) -> None:
        slots = self._rehearsal_slots if rehearsing else self._slots
        if not ((not rehearsing and self._use_reservation()) or slots.acquire(blocking=False)):
            raise Busy(f"ClippyOps is busy with {settings.MAX_PROBES} live probes. Try again in a moment.")

    def give_back(self, *, rehearsing: bool = False) -> None:
        (self._rehearsal_slots if rehearsing else self._slots).release()


def slots_of_a_rehearsal() -> int:
    """They are apart from the others, so that a rehearsal and a scan never keep each other waiting."""
    return max(1, min(int(settings.MAX_PROBES), 32))


_lock = threading.Lock()


def here() -> Capacity:
    with _lock:
        return _of_process(os.getpid())


@functools.cache
def _of_process(_: int) -> Capacity:
    return Capacity()

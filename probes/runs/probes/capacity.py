"""This process's means to run probes: its runner, its share of live probes, and its signal to stop."""

import atexit
import functools
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings

from probes.core.errors import Busy
from probes.core.sandbox.launcher import Launcher

REHEARSALS = 2  # at once in one process
_LONGEST_AT_DOOR_SECONDS = 3  # so that a request which is stuck, as on the database, does not hold up the others
_GIVING_WAY_SECONDS = 1  # at most, since under a lasting overload there is always someone to refuse


class _Arrival(threading.local):
    def __init__(self) -> None:
        self.has_slot = False
        self.place = ExitStack()  # it holds the door, or its right to go first


class Capacity:
    def __init__(self) -> None:
        self.launcher = Launcher(warm=True)
        self.stopping = threading.Event()
        self._slots = threading.BoundedSemaphore(settings.MAX_PROBES)
        self._rehearsal_slots = threading.BoundedSemaphore(REHEARSALS * slots_of_a_rehearsal())
        self._door, self._arrival = threading.Lock(), _Arrival()
        self._passing, self._passed = 0, threading.Condition()
        atexit.register(self.launcher.close)

    @contextmanager
    def reserving(self) -> Iterator[None]:
        """Set a slot aside, if one is free, for a request that has just come and will ask for a probe.

        A process's threads take turns, so starting a burst's first probes would keep the rest from being read for
        seconds. Those with a slot therefore go on one by one, once the burst is in and the others have been refused.
        """
        arrival, came_at = self._arrival, time.monotonic()
        arrival.has_slot = self._slots.acquire(blocking=False)
        try:
            if not arrival.has_slot:
                arrival.place.enter_context(self.going_first())
            elif self._door.acquire(timeout=_LONGEST_AT_DOOR_SECONDS):
                arrival.place.callback(self._door.release)
                with self._passed:
                    self._passed.wait_for(lambda: not self._passing, came_at + _GIVING_WAY_SECONDS - time.monotonic())
            yield
        finally:
            self.end_reservation()

    @contextmanager
    def going_first(self) -> Iterator[None]:
        """Meanwhile, requests that have a slot wait at the door."""
        with self._passed:
            self._passing += 1
        try:
            yield
        finally:
            with self._passed:
                self._passing -= 1
                self._passed.notify_all()

    def end_reservation(self) -> None:
        if self._use_reservation():
            self._slots.release()
        self._arrival.place.close()

    def _use_reservation(self) -> bool:
        had_slot, self._arrival.has_slot = self._arrival.has_slot, False
        return had_slot

    def take(self, *, rehearsing: bool = False) -> None:
        slots = self._rehearsal_slots if rehearsing else self._slots
        if not ((not rehearsing and self._use_reservation()) or slots.acquire(blocking=False)):
            raise Busy(f"ClippyOps is busy with {settings.MAX_PROBES} live probes. Try again in a moment.")
        self._arrival.place.close()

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

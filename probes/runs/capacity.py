"""This process's means to run probes: its runner, its share of live probes, and its signal to stop."""

import atexit
import functools
import os
import threading

from django.conf import settings

from probes.core.errors import Busy
from probes.core.sandbox.launcher import Launcher


class Capacity:
    def __init__(self) -> None:
        self.launcher = Launcher(warm=True)
        self.stopping = threading.Event()
        self._slots = threading.BoundedSemaphore(settings.MAX_PROBES)
        atexit.register(self.launcher.close)

    def take(self) -> None:
        if not self._slots.acquire(blocking=False):
            raise busy()

    def give_back(self) -> None:
        self._slots.release()


def busy() -> Busy:
    return Busy(f"ClippyOps is busy with {settings.MAX_PROBES} live probes. Try again in a moment.")


_lock = threading.Lock()


def here() -> Capacity:
    with _lock:
        return _of_process(os.getpid())


@functools.cache
def _of_process(_: int) -> Capacity:
    return Capacity()

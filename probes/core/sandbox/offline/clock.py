"""A clock that jumps over whatever a script waits for. `datetime.now()` does not follow it."""

import queue
import selectors
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from probes.core.config import limits

_THREAD_SECONDS = 0.2  # what another thread is given to end a wait, before the wait is taken to have run out
_WORKING_CPU_SECONDS = 0.01  # threads that used this much of that time are still working, and are given it again
_MOST_ROUNDS = 20


class Clock:
    """`out_of_time` is called once the script has waited for longer than the platform allows a turn."""

    def __init__(self, out_of_time: Callable[[], NoReturn]) -> None:
        self.out_of_time = out_of_time
        self.ahead = 0.0
        self.longest_pause = 0.0
        self._real_sleep = time.sleep

    def advance(self, seconds: float | None) -> None:
        """None is for ever."""
        if seconds is None or self.ahead + seconds > limits.TURN_SECONDS:
            self.out_of_time()
        self.ahead += seconds

    def sleep(self, seconds: float) -> None:
        self._real_sleep(min(seconds, 0.001 if _has_threads() else 0))  # which also refuses what sleep refuses
        self._waited(seconds)

    def install(self) -> None:
        for name in ("time", "monotonic", "perf_counter"):
            self._move(name, 1)
            self._move(f"{name}_ns", 10**9)
        select, wait = selectors.DefaultSelector.select, threading.Condition.wait

        def skipping_select(selector: Any, timeout: float | None = None) -> Any:  # where asyncio waits
            return self._skip(lambda seconds: select(selector, seconds), timeout)

        def skipping_wait(condition: Any, timeout: float | None = None) -> Any:  # where events and queues do
            return self._skip(lambda seconds: wait(condition, seconds), timeout)

        time.sleep = self.sleep  # type: ignore[assignment]
        selectors.DefaultSelector.select = skipping_select  # type: ignore[method-assign,assignment]
        threading.Condition.wait = skipping_wait  # type: ignore[method-assign,assignment]
        vars(queue)["time"] = vars(threading)["_time"] = time.monotonic

    def _move(self, name: str, unit: int) -> None:
        read = getattr(time, name)
        kind = type(read())
        setattr(time, name, lambda: read() + kind(self.ahead * unit))

    def _skip(self, wait: Callable[[float | None], Any], timeout: float | None) -> Any:
        if timeout is None:
            return wait(None) if _has_threads() else wait(0) or self.out_of_time()
        happened = _wait_for_threads(wait, timeout) if _has_threads() else wait(min(timeout, 0))
        if not happened:
            self._waited(max(0, timeout))
        return happened

    def _waited(self, seconds: float) -> None:
        if not threading.current_thread().daemon:  # a heartbeat in the background holds nobody up
            self.longest_pause = max(self.longest_pause, seconds)
            self.advance(seconds)


def _wait_for_threads(wait: Callable[[float], Any], timeout: float) -> Any:
    """On a busy machine a thread needs longer, and that must not read as a time-out."""
    for _ in range(_MOST_ROUNDS):
        used = time.process_time()
        happened = wait(min(timeout, _THREAD_SECONDS))
        timeout -= _THREAD_SECONDS
        if happened or timeout <= 0 or time.process_time() - used < _WORKING_CPU_SECONDS:
            break
    return happened


def _has_threads() -> bool:
    return threading.active_count() > 1

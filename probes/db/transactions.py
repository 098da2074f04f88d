"""Transactions for a database that is busy, or away."""

import functools
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ParamSpec, TypeVar, cast

from django.db import InterfaceError, OperationalError, connection, transaction

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)
_LONGEST_WAIT_SECONDS = 1  # then SQLite's own wait takes over, which ends in an error if it must
_NORMAL = 1
_writer = threading.Lock()


@contextmanager
def in_turn() -> Iterator[None]:
    """A transaction for storing probes, many of which begin at the same moment.

    SQLite has one writer, and the others poll for their turn; with a lock they are woken for it.
    """
    with ExitStack() as stack:
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            stack.enter_context(_without_waiting_for_the_disk())
            if _writer.acquire(timeout=_LONGEST_WAIT_SECONDS):
                stack.callback(_writer.release)
        with transaction.atomic():
            yield


@contextmanager
def _without_waiting_for_the_disk() -> Iterator[None]:
    """A power cut can then lose the last probes, but damages nothing. Every other write still waits."""
    with connection.cursor() as cursor:
        usual = cursor.execute("PRAGMA synchronous").fetchone()[0]
        cursor.execute(f"PRAGMA synchronous = {min(usual, _NORMAL)}")
    try:
        yield
    finally:
        with connection.cursor() as cursor:
            cursor.execute(f"PRAGMA synchronous = {usual}")


def optional(otherwise: Any) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Mark what a live probe can do without: while the database is away, the function returns `otherwise`."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def attempt(*arguments: P.args, **options: P.kwargs) -> T:
            try:
                return function(*arguments, **options)
            except (OperationalError, InterfaceError) as error:
                if connection.in_atomic_block:
                    raise
                log.warning("Going on without %s: %s", function.__qualname__, error)
                connection.close()
                return cast(T, otherwise)

        return attempt

    return decorate

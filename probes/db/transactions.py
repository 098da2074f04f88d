"""Transactions for a database that is busy, or away."""

import functools
import logging
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from django.db import InterfaceError, OperationalError, connection

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


def lend_connection() -> None:
    """Call this before a wait: a PostgreSQL server has fewer connections than we have threads."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()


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

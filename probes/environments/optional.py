"""For what a live probe can do without while the database is away."""

import functools
import logging
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from django.db import InterfaceError, OperationalError, connection

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


def optional(otherwise: Any) -> Callable[[Callable[P, T]], Callable[P, T]]:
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

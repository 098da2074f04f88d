"""Queries that each request of a scan must make. Requests that wait together share one answer."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)
_came_at = ContextVar("came_at", default=math.inf)


@contextmanager
def as_of_now() -> Iterator[None]:
    """Within it, an answer will do if it was asked for after this moment, since it misses no earlier change."""
    mark = _came_at.set(time.monotonic())
    try:
        yield
    finally:
        _came_at.reset(mark)


class Question(Generic[M]):
    """A query for one row, which other threads may be given too."""

    def __init__(self, query: QuerySet[M]) -> None:
        self._query = query
        self._last: tuple[float, M | None] = -math.inf, None

    def answer(self) -> M | None:
        asked_at, row = self._last
        return row if asked_at > _came_at.get() else self.answer_afresh()

    def answer_afresh(self) -> M | None:
        asked_at, row = time.monotonic(), next(iter(self._query.all()), None)
        self._last = asked_at, row
        return row

"""Paging by id, newest first, so that the last page costs what the first does."""

from collections.abc import Iterator
from typing import TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)
_BATCH = 200


def page(rows: QuerySet[M], before: int | None, size: int) -> tuple[list[M], int | None]:
    """Return the rows before the id `before`, and the `before` of the next page if there is one."""
    found = list((rows.filter(pk__lt=before) if before else rows).order_by("-pk")[: size + 1])
    return found[:size], found[size - 1].pk if len(found) > size else None


def everything(rows: QuerySet[M]) -> Iterator[M]:
    """Yield every row, in short queries: a download may be read slowly."""
    found, before = page(rows, None, _BATCH)
    yield from found
    while before:
        found, before = page(rows, before, _BATCH)
        yield from found

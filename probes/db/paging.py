"""Reading rows newest first. Pages go by id, so that the last costs what the first does."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol, TypeVar

from django.db.models import Max, Model, QuerySet


class Row(Protocol):
    @property
    def pk(self) -> Any: ...


M = TypeVar("M", bound=Model)
R = TypeVar("R", bound=Row)
_BATCH = 200


def page(rows: QuerySet[M], before: int | None, size: int) -> tuple[list[M], int | None]:
    """Return the rows before the id `before`, and the `before` of the next page if there is one."""
    return cut(list(window(rows, before, size)), size)


def window(rows: QuerySet[M], before: int | None, size: int) -> QuerySet[M]:
    """A page and one row more, which tells `cut` whether another page follows."""
    return (rows.filter(pk__lt=before) if before else rows).order_by("-pk")[: size + 1]


def cut(found: list[R], size: int) -> tuple[list[R], int | None]:
    return found[:size], found[size - 1].pk if len(found) > size else None


def everything(rows: QuerySet[M]) -> Iterator[M]:
    """Yield every row, in short queries: a download may be read slowly."""
    found, before = page(rows, None, _BATCH)
    yield from found
    while before:
        found, before = page(rows, before, _BATCH)
        yield from found


def batches(rows: QuerySet[M], ids: Iterable[int]) -> Iterator[QuerySet[M]]:
    """Yield the rows with these ids, oldest first, as short queries."""
    ids = sorted(ids)
    for start in range(0, len(ids), _BATCH):
        yield rows.filter(pk__in=ids[start : start + _BATCH]).order_by("pk")


def newest(rows: QuerySet[M], per: str) -> QuerySet[M]:
    """Return the newest row for each value of the field `per`."""
    ids = rows.values(per).annotate(newest=Max("pk")).values("newest")
    return rows.model._default_manager.filter(pk__in=ids).order_by()

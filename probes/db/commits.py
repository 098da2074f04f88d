"""Commits that several threads share, so that many probes wait for the disk once and are written in bulk."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import Model

from probes.db import checkpoints
from probes.db.transactions import lend_connection


@dataclass(frozen=True)
class Write:
    """`store` is called once in a commit, with the items of all the writes that name it."""

    store: Callable[[list[Any]], None]
    item: Any
    undo: Callable[[], None] = lambda: None  # takes back what `store` did to the item, after a rollback


@dataclass
class _Job:
    writes: Sequence[Write]
    is_over: bool = False
    is_stored: bool = False
    outage: Error | None = None


class _Line:
    """Whoever finds nobody writing writes for all who wait."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[_Job] = []
        self._is_writing = False

    def join(self, owner: Model, job: _Job) -> None:
        with self._changed:
            self._waiting.append(job)
            self._changed.wait_for(lambda: job.is_over or not self._is_writing)
            if job.is_over:
                return
            jobs, self._waiting, self._is_writing = self._waiting, [], True
        try:
            _commit(owner, jobs)
            checkpoints.make_if_due()
        except Exception:
            if len(jobs) == 1:
                raise
        finally:
            with self._changed:
                self._is_writing = False
                for each in jobs:
                    each.is_over = True
                self._changed.notify_all()


_lines: dict[tuple[type[Model], int], _Line] = {}


def commit(owner: Model, *writes: Write) -> None:
    """Return once all the writes are on the disk, or raise with none of them made.

    The commits of one `owner` come one at a time, in all processes, so what belongs to it needs no other lock.
    """
    job = _Job(writes)
    if not connection.in_atomic_block:
        lend_connection()  # the thread that writes may need it
        _lines.setdefault((type(owner), owner.pk), _Line()).join(owner, job)
    if job.outage:
        raise job.outage
    if not job.is_stored:  # a shared commit that failed is made again by each alone, so only the one at fault fails
        _commit(owner, [job])


def _commit(owner: Model, jobs: list[_Job]) -> None:
    writes = [write for job in jobs for write in job.writes]
    items = defaultdict(list)
    for write in writes:
        items[write.store].append(write.item)
    has_begun = False
    try:
        with transaction.atomic():
            if connection.vendor != "sqlite":  # which has only one writer anyway
                type(owner)._base_manager.select_for_update(no_key=True).values("pk").get(pk=owner.pk)
            has_begun = True
            for store, its_items in items.items():
                store(its_items)
    except BaseException as error:
        for write in writes:
            write.undo()
        if isinstance(error, Error) and not has_begun:  # trying alone would only wait as long again
            for job in jobs:
                job.outage = error
        raise
    for job in jobs:
        job.is_stored = True

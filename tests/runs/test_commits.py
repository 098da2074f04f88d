"""Commits that threads share, and the checkpoints that follow them."""

import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import IntegrityError, connection

from probes.db import checkpoints, commits
from probes.db.commits import Write, commit
from probes.environments.models import Application
from tests.support.site import wait_for

sqlite_only = pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL makes its own checkpoints")


@pytest.fixture
def owner(transactional_db):
    return Application.objects.create(name="taken")


def add_together(owner, names):
    """Add each name in a thread of its own, while another commit is under way. Return the batches and the errors."""
    batches, writing, go_on = [], threading.Event(), threading.Event()

    def store(items):
        if not writing.is_set():
            writing.set()
            assert go_on.wait(30)
        batches.append(sorted(items))
        Application.objects.bulk_create(Application(name=name) for name in items)

    def add(name):
        with closing(connection):
            commit(owner, Write(store, name))

    with ThreadPoolExecutor(len(names) + 1) as pool:
        pool.submit(add, "first")
        assert writing.wait(30)
        added = [pool.submit(add, name) for name in names]
        wait_for(lambda: len(commits._lines[Application, owner.pk]._waiting) == len(names))
        go_on.set()
    return batches[1:], [type(each.exception()) for each in added if each.exception()]


def test_those_who_wait_share_the_next_commit(owner):
    names = [f"name {number:02}" for number in range(20)]  # more than PostgreSQL's pool has connections
    assert add_together(owner, names) == ([names], [])
    assert Application.objects.filter(name__in=names).count() == len(names)


def test_a_write_that_fails_costs_the_others_nothing(owner):
    assert add_together(owner, ["a", "taken", "b"])[1] == [IntegrityError]
    assert Application.objects.filter(name__in=["a", "b", "taken"]).count() == 3


@sqlite_only
def test_the_log_is_moved_only_while_nobody_else_can_write(owner, settings):
    file, could_write = connection.settings_dict["NAME"], []

    def try_to_write(execute, sql, *rest):
        with closing(sqlite3.connect(file, timeout=0)) as other:
            try:
                could_write.append(bool(other.execute("BEGIN IMMEDIATE")))
            except sqlite3.OperationalError:
                could_write.append(False)
        return execute(sql, *rest)

    settings.WAL_BYTES = 0
    with connection.execute_wrapper(try_to_write):
        checkpoints.make_if_due()
    assert could_write == [False]
    assert connection.cursor().execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)


@sqlite_only
def test_the_log_stays_short(owner, settings):
    def store(_):
        Application.objects.filter(pk=owner.pk).update(name=os.urandom(settings.WAL_BYTES // 6).hex())

    for _ in range(10):
        commit(owner, Write(store, None))
    assert os.path.getsize(connection.settings_dict["NAME"] + "-wal") < 2 * settings.WAL_BYTES

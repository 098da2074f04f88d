"""Starting Django, and bringing the database and the keys up to date."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from clippyops.server import datafolder
from probes.core.errors import Unavailable

_ADVISORY_LOCK = 0xC11BB7


def load() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "clippyops.settings")
    with explained():
        django.setup()


def prepare(progress: Callable[[str], None] = lambda _: None) -> None:
    """Every command runs this, and finds nothing to do unless the product is new or was upgraded."""
    load()
    from probes.environments import apps, keys
    from probes.runs.history import upkeep

    with explained(), _alone():
        executor = MigrationExecutor(connection)
        known = executor.loader.disk_migrations
        ours = {app for app, _ in known}
        if any(app in ours and (app, name) not in known for app, name in executor.loader.applied_migrations):
            raise Unavailable("The database was upgraded by a newer ClippyOps. Upgrade this one too.")
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            progress("Setting up the database…")
            call_command("migrate", verbosity=0, skip_checks=True)
        apps.seed()
        keys.ensure()
        upkeep.end_orphans()


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn a failure of what ClippyOps stands on into a message that names it."""
    try:
        yield
    except ImproperlyConfigured as error:
        no_driver = "For PostgreSQL, install ClippyOps with its `postgres` extra: psycopg is missing."
        raise Unavailable(no_driver if "psycopg" in str(error) else str(error)) from None
    except Error as error:
        raise Unavailable(f"The database cannot be used: {error}") from None
    except OSError as error:
        raise Unavailable(f"The data folder {datafolder.locate()} cannot be used: {error.strerror}.") from None


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    if settings.EMBEDDED:
        with datafolder.locked(settings.DATA_DIR):
            # Only when it is new: closing a file drops this process's SQLite locks on it.
            if not (database := Path(connection.settings_dict["NAME"])).exists():
                database.touch(mode=0o600)
            yield
        return
    # A connection of its own, outside the pool, whose errors would not say why it cannot connect.
    with connection.wrap_database_errors:
        holder = connection.Database.connect(**connection.get_connection_params(), autocommit=True)  # type: ignore[attr-defined]
    with holder:
        holder.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
        yield

"""Moving SQLite's write-ahead log into the database, while nobody can write.

Before 3.51.3, a commit that starts the log afresh just as another connection begins a checkpoint can corrupt the
database (sqlite.org/wal.html#walresetbug). SQLite's automatic checkpoints run beside other writers, so the settings
switch them off. The one that it makes when its last connection closes is safe. A command that writes a great deal
must ask for them itself, since there may be no server to do so.
"""

import logging
import os
import sqlite3
from contextlib import closing

from django.conf import settings
from django.db import Error, connection

log = logging.getLogger(__name__)


def make_if_due() -> None:
    """SQLite cuts the file back to `WAL_BYTES` when it starts the log afresh, so a longer one is due."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    database = connection.settings_dict["NAME"]
    try:
        if os.stat(f"{database}-wal").st_size <= settings.WAL_BYTES:
            return
        with closing(sqlite3.connect(database, timeout=1)) as only_writer, connection.cursor() as cursor:
            only_writer.execute("BEGIN IMMEDIATE")
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
    except (OSError, sqlite3.Error, Error) as error:
        log.info("A checkpoint is put off: %s", error)

"""Backing up and restoring the embedded database. SQLite's backup API makes both safe while serving."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from probes.core.errors import Invalid, Refused
from probes.environments import vault

# Whoever holds a backup must not be able to sign in with it.
_LEFT_OUT = ("django_session", "accounts_link", "environments_cachedauth", "cache")


def back_up(path: Path) -> None:
    live = _live()
    if path.resolve().parent == settings.DATA_DIR.resolve() and path.exists():
        raise Refused(f"{path} is one of the data folder's own files. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (draft := Path(folder, "backup")).touch(mode=0o600)
            with closing(sqlite3.connect(live, timeout=20)) as source, closing(sqlite3.connect(draft)) as copy:
                source.backup(copy)
                emptied = "".join(f"DELETE FROM {table};" for table in _LEFT_OUT)
                copy.executescript(f"PRAGMA journal_mode=DELETE; {emptied} VACUUM;")
            os.replace(draft, path)
    except (OSError, sqlite3.Error) as error:
        raise Refused(f"{path} cannot be written: {getattr(error, 'strerror', error)}.") from None


def restore(path: Path) -> Path | None:
    """Replace the database in one transaction, and return where the one that it replaced was put."""
    live, earlier = _live(), None
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as source:
        _check(source, path)
        if live.exists():
            earlier = settings.DATA_DIR / f"before-restore-{timezone.now():%Y%m%d-%H%M%S-%f}.sqlite3"
            earlier.touch(mode=0o600)
            with closing(sqlite3.connect(live, timeout=20)) as current, closing(sqlite3.connect(earlier)) as copy:
                try:
                    current.backup(copy)
                except sqlite3.DatabaseError:  # it is damaged, which is a reason to restore
                    os.replace(live, earlier)
        if not live.exists():
            settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
            live.touch(mode=0o600)
        with closing(sqlite3.connect(live, timeout=20)) as target:
            source.backup(target)
    return earlier


def _live() -> Path:
    if not settings.EMBEDDED:
        raise Refused("This is for the embedded database. With PostgreSQL, use pg_dump and pg_restore.")
    return Path(connection.settings_dict["NAME"])


def _check(source: sqlite3.Connection, path: Path) -> None:
    try:
        sound = source.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        applied = set(source.execute("SELECT app, name FROM django_migrations"))
        ciphertexts = [text for (text,) in source.execute("SELECT ciphertext FROM environments_secret")]
    except sqlite3.Error:
        sound = False
    if not sound:
        raise Invalid(f"{path} is not a ClippyOps backup, or is damaged. Nothing has been changed.")
    if not applied <= MigrationLoader(None).disk_migrations.keys():
        raise Invalid(f"{path} is from a newer ClippyOps. Upgrade first; nothing has been changed.")
    known = tuple(vault.prefixes())
    if known and (lost := next((text for text in ciphertexts if not text.startswith(known)), None)):
        raise vault.KeyMissing(lost[: vault.PREFIX_LENGTH])

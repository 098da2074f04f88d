"""Backing up and restoring the embedded database. SQLite's backup API makes both safe while serving."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from probes.core.errors import Invalid, Refused
from probes.environments import vault

# Whoever holds a backup must not be able to sign in with it.
_LEFT_OUT = ("django_session", "accounts_link", "environments_cachedauth", "environments_issuedtoken", "cache")
# A restore must not undo a shutting out or a switching off, wipe the audit, or give a new probe a running one's id.
_CARRIED_OVER = """
UPDATE accounts_user SET is_active = 0
    WHERE username IN (SELECT username FROM present.accounts_user WHERE NOT is_active);
DELETE FROM accounts_apitoken WHERE public_id NOT IN (SELECT public_id FROM present.accounts_apitoken)
    AND EXISTS (SELECT 1 FROM present.accounts_user);
UPDATE environments_environment AS old SET (enabled, switched_by, switched_at) = (
    SELECT enabled, switched_by, switched_at FROM present.environments_environment WHERE uid = old.uid
) WHERE uid IN (SELECT uid FROM present.environments_environment WHERE NOT enabled);
UPDATE environments_environment SET openai_door = 0
    WHERE uid IN (SELECT uid FROM present.environments_environment WHERE NOT openai_door);
INSERT INTO audit_entry (id, at, actor, via, action, subject, detail)
    SELECT id, at, actor, via, action, subject, detail FROM present.audit_entry
    WHERE id > (SELECT max(id) FROM main.audit_entry);
CREATE TEMP TABLE highest AS SELECT name, max(seq) AS seq
    FROM (SELECT * FROM main.sqlite_sequence UNION ALL SELECT * FROM present.sqlite_sequence) GROUP BY name;
DELETE FROM main.sqlite_sequence;
INSERT INTO main.sqlite_sequence SELECT * FROM highest;
"""


def require_data() -> None:
    """A mistyped data folder must not be created, and then written over last night's good backup."""
    if not _live().exists():
        raise Refused(f"There is no database in {settings.DATA_DIR} to back up. Check CLIPPYOPS_DATA_DIR.")


def back_up(path: Path) -> None:
    live = _live()
    if path.resolve().parent == settings.DATA_DIR.resolve() and path.exists():
        raise Refused(f"{path} is one of the data folder's own files. Choose another name.")
    try:
        if path.exists() and path.stat().st_size and not _is_database(path):
            raise Refused(f"{path} exists, and is not an earlier backup. Choose another name.")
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
    live = _live()
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        closing(_read_only(path)) as source,
        tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as folder,
        closing(sqlite3.connect(draft_path := Path(folder, "draft"))) as draft,
    ):
        _check(source, path)
        source.backup(draft)
        _migrate(draft_path)
        earlier = _set_aside(live, draft) if live.exists() else None
        if not live.exists():
            live.touch(mode=0o600)
        with closing(sqlite3.connect(live, timeout=20)) as target:
            draft.backup(target)
    return earlier


def _migrate(database: Path) -> None:
    """Upgrade an earlier release's backup before it goes in.

    A running server cannot read its tables as they are, and a later migration would undo part of what is carried over.
    """
    live = connection.settings_dict["NAME"]
    connection.close()
    connection.settings_dict["NAME"] = str(database)
    try:
        # Not the `migrate` command: it seeds, and its audit entries would take the ids of those that are carried over.
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())
    finally:
        connection.close()
        connection.settings_dict["NAME"] = live


def _set_aside(live: Path, draft: sqlite3.Connection) -> Path:
    earlier = settings.DATA_DIR / f"before-restore-{timezone.now():%Y%m%d-%H%M%S-%f}.sqlite3"
    earlier.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(live, timeout=20)) as current, closing(sqlite3.connect(earlier)) as copy:
            current.backup(copy)
    except sqlite3.OperationalError as error:
        earlier.unlink()
        raise Refused(f"The present database cannot be set aside: {error}. Nothing has been changed.") from None
    except sqlite3.DatabaseError:  # it is damaged, which is a reason to restore
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                os.replace(f"{live}{suffix}", f"{earlier}{suffix}")
        return earlier
    draft.execute("ATTACH ? AS present", [str(earlier)])
    with suppress(sqlite3.DatabaseError):  # a damaged database has nothing to carry over
        draft.executescript(_CARRIED_OVER)
    draft.execute("DETACH present")
    return earlier


def _is_database(path: Path) -> bool:
    with closing(_read_only(path)) as database, suppress(sqlite3.Error):
        return bool(database.execute("SELECT count(*) FROM environments_environment").fetchone())
    return False


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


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

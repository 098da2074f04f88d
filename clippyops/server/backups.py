"""Backing up and restoring the embedded database. SQLite's backup API makes both safe while serving."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from clippyops.accounts.models import User
from probes.audit.actors import Role
from probes.core.errors import Invalid, Refused
from probes.db import long_work
from probes.environments import vault
from probes.exports.models import PushClaim
from probes.runs.history import upkeep
from probes.runs.models import RUNNING, Probe, Record
from probes.runs.probes import store
from probes.scans import ledger
from probes.scans.models import Request
from probes.watch.alerts.models import Delivery, Destination, State
from probes.watch.models import Schedule

# Whoever holds a backup must not be able to sign in with it.
_LEFT_OUT = (
    "django_session",
    "accounts_link",
    "environments_cachedauth",
    "environments_issuedtoken",
    "pages_submission",
    "cache",
)
_EMPTIED = "".join(f"DELETE FROM main.{table};" for table in _LEFT_OUT)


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
                copy.executescript(f"PRAGMA journal_mode=DELETE; {_EMPTIED} VACUUM;")
            os.replace(draft, path)
    except (OSError, sqlite3.Error) as error:
        raise Refused(f"{path} cannot be written: {getattr(error, 'strerror', error)}.") from None


def restore(path: Path, warn: Callable[[str], None]) -> Path | None:
    """Replace the database in one transaction, and return where the one that it replaced was put."""
    live = _live()
    earlier: Path | None = None
    warnings: list[str] = []
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        closing(_read_only(path)) as source,
        tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as folder,
        closing(sqlite3.connect(draft_path := Path(folder, "draft"))) as draft,
    ):
        _require_restorable(source, path)
        source.backup(draft)
        _migrate(draft_path)
        draft.executescript(_EMPTIED)  # a database that was set aside, unlike a backup, has sessions and links
        with _using(draft_path):
            _lapse_claims()

        def take_over(replaced: Path | None) -> None:
            nonlocal earlier
            earlier = replaced
            warnings.extend(_carry_over(earlier, draft, Path(folder)) if earlier else [])
            with _using(draft_path):
                _end_probes()
                admins = User.objects.filter(role=Role.ADMIN)
                if not any(user.can_sign_in for user in admins) and User.objects.exists():
                    warnings.append("No admin can sign in. Add one with `clippyops user add NAME --role admin`.")

        if live.exists() and _opens(live):
            _overwrite(live, draft, once_locked=lambda: take_over(_copy_aside(live)))
        else:
            take_over(_move_aside(live) if live.exists() else None)
            live.touch(mode=0o600)
            _overwrite(live, draft)
    for warning in warnings:
        warn(warning)
    return earlier


@contextmanager
def _using(database: Path) -> Iterator[None]:
    """Point the models at another file."""
    live = connection.settings_dict["NAME"]
    connection.close()
    connection.settings_dict["NAME"] = str(database)
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict["NAME"] = live


def _migrate(database: Path) -> None:
    """Upgrade an earlier release's database, which neither a running server nor the carrying over could read."""
    with _using(database):
        # Not the `migrate` command: it seeds, and its audit entries would take the ids of those that are carried over.
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())


def _lapse_claims() -> None:
    """What was under way at the backup is over, though the process that it names may still be serving."""
    Probe.objects.filter(outcome=RUNNING).update(due_at=timezone.now())
    Request.objects.filter(outcome=RUNNING).update(process="")
    PushClaim.objects.update(process="", claimed_until=None)
    long_work.interrupt_all("It was under way when the backup that has been restored was made.")
    Schedule.objects.update(process="", claimed_at=None)
    Destination.objects.update(process="", claimed_until=None)
    # The carrying over puts back in line those that the present database knows to be unsent.
    Delivery.objects.filter(state=State.WAITING).update(
        state=State.GIVEN_UP, failure="It was waiting when the backup that has been restored was made.", unanswered=1
    )


def _end_probes() -> None:
    """A probe that was running at the backup gets the result that was carried over, or counts as interrupted."""
    for record in Record.objects.filter(probe__outcome=RUNNING).select_related("probe"):
        store.fill(record.probe, record.result)
        store.write([(record.probe, record.result)])
        record.save()  # as it was stored, which says whether its reply was cut
    upkeep.end_orphans()
    ledger.end_orphans()


def _overwrite(live: Path, draft: sqlite3.Connection, once_locked: Callable[[], None] | None = None) -> None:
    """`once_locked` may read the live database and change the draft. Whoever else would write waits for the end.

    SQLite copies into no connection that has begun a transaction. But the copy itself holds the write lock from its
    first page on, starts again if its source changes, and is rolled back if it is not finished.
    """
    waiting = [once_locked] if once_locked else []

    def after_each_page(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise Refused("The present database is being written to. Nothing has been changed. Try again.")
        if waiting:
            waiting.pop()()

    with closing(sqlite3.connect(live, timeout=20)) as target:
        with suppress(sqlite3.DatabaseError):  # it may be damaged
            target.execute("PRAGMA journal_mode=WAL")  # in any other mode, the lock keeps readers out too
        draft.backup(target, pages=1, progress=after_each_page)


def _opens(live: Path) -> bool:
    try:
        with closing(sqlite3.connect(live, timeout=20)) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        raise Refused(f"The present database cannot be opened: {error}. Nothing has been changed.") from None
    except sqlite3.DatabaseError:  # it is damaged, which is a reason to restore
        return False
    return True


def _place_aside() -> Path:
    earlier = settings.DATA_DIR / f"before-restore-{timezone.now():%Y%m%d-%H%M%S-%f}.sqlite3"
    earlier.touch(mode=0o600)
    return earlier


def _copy_aside(live: Path) -> Path:
    earlier = _place_aside()
    try:
        with closing(sqlite3.connect(live, timeout=20)) as current, closing(sqlite3.connect(earlier)) as copy:
            current.backup(copy)
    except sqlite3.Error as error:
        earlier.unlink()
        raise Refused(f"The present database cannot be set aside: {error}. Nothing has been changed.") from None
    return earlier


def _move_aside(live: Path) -> Path:
    earlier = _place_aside()
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            os.replace(f"{live}{suffix}", f"{earlier}{suffix}")
    return earlier


def _carry_over(earlier: Path, draft: sqlite3.Connection, folder: Path) -> list[str]:
    """Return what to warn of. Only damage to the present database, which a restore is there to mend, excuses a step."""
    present = Path(shutil.copy(earlier, folder / "present"))  # the one that is kept stays as its release left it
    failures: dict[str, Exception] = {}
    try:
        _migrate(present)
        draft.execute("ATTACH ? AS present", [str(present)])
        (related,) = draft.execute(_SAME_INSTALLATION).fetchone()
    except (sqlite3.Error, Error) as error:
        failures["revocations and the audit"] = error
    else:
        for step in (_IDS_STEP, *_STEPS) if related else (_IDS_STEP,):
            try:
                draft.executescript(f"BEGIN; {step.sql} COMMIT;")
            except sqlite3.Error as error:
                draft.rollback()
                failures[step.what] = error
        draft.execute("DETACH present")
    if not failures:
        return [] if related else ["The backup is of another installation, so nothing of this one was carried over."]
    lost = "; ".join(f"{what} ({error})" for what, error in failures.items())
    if _is_sound(earlier) and _live().exists():
        earlier.unlink()
        raise Refused(
            f"This cannot be carried over from the present database: {lost}. Nothing has been changed. "
            f"To restore without it, stop the server and move {_live()} away first."
        )
    return [f"The database that was replaced is damaged. This is as in the backup, so check it: {lost}."]


def _is_sound(path: Path) -> bool:
    with closing(sqlite3.connect(path)) as database, suppress(sqlite3.Error):
        return bool(database.execute("PRAGMA integrity_check").fetchone() == ("ok",))
    return False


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


def _require_restorable(source: sqlite3.Connection, path: Path) -> None:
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


# What a restore carries over from the present database: all that took access away, and all that must not repeat.
# Each step is SQL that runs on the backup's copy, `main`, with the present database attached as `present`.


class _Step(NamedTuple):
    what: str
    sql: str


def _rank(column: str) -> str:
    cases = " ".join(f"WHEN '{role}' THEN {role.rank}" for role in Role)
    return f"CASE {column} {cases} END"


# No environment is ever deleted, so two databases of one installation have at least the first three in common.
_SAME_INSTALLATION = """
SELECT EXISTS (SELECT 1 FROM main.environments_environment JOIN present.environments_environment USING (uid))
"""

# This holds for another installation's backup too: a probe that is running now will write to its id.
_IDS_STEP = _Step(
    "the ids that are used up",
    """
    CREATE TEMP TABLE highest AS SELECT name, max(seq) AS seq
        FROM (SELECT * FROM main.sqlite_sequence UNION ALL SELECT * FROM present.sqlite_sequence) GROUP BY name;
    DELETE FROM main.sqlite_sequence;
    INSERT INTO main.sqlite_sequence SELECT * FROM highest;
    """,
)

_STEPS = (
    _Step(
        "removals, demotions and changed passwords",
        f"""
        UPDATE main.accounts_user AS old SET (is_active, may_export_secrets, role, password, last_login) = (
            SELECT min(is_active, old.is_active), min(may_export_secrets, old.may_export_secrets),
                CASE WHEN {_rank("role")} < {_rank("old.role")} THEN role ELSE old.role END, password, last_login
            FROM present.accounts_user WHERE username = old.username
        ) WHERE username IN (SELECT username FROM present.accounts_user);
        """,
    ),
    _Step(
        "users who were added and removed since",  # or single sign-on would give them a new account
        """
        INSERT INTO main.accounts_user
            (username, password, last_login, role, may_export_secrets, is_active, single_sign_on)
            SELECT username, password, last_login, role, 0, 0, single_sign_on FROM present.accounts_user
            WHERE NOT is_active AND username NOT IN (SELECT username FROM main.accounts_user);
        INSERT INTO main.socialaccount_socialaccount (user_id, provider, uid, last_login, date_joined, extra_data)
            SELECT kept.id, provider, uid, account.last_login, date_joined, extra_data
            FROM present.socialaccount_socialaccount AS account
            JOIN present.accounts_user AS removed ON removed.id = account.user_id AND NOT removed.is_active
            JOIN main.accounts_user AS kept USING (username)
            WHERE kept.id NOT IN (SELECT user_id FROM main.socialaccount_socialaccount)
                AND uid NOT IN (SELECT uid FROM main.socialaccount_socialaccount);
        """,
    ),
    _Step(
        "revoked tokens",  # one comes back only with the limits that it has at present
        """
        DELETE FROM main.accounts_apitoken WHERE (public_id, environments, scan_only)
            NOT IN (SELECT public_id, environments, scan_only FROM present.accounts_apitoken)
            AND EXISTS (SELECT 1 FROM present.accounts_user);
        """,
    ),
    _Step(
        "what is switched off or archived",
        """
        UPDATE main.environments_environment AS old SET (enabled, switched_by, switched_at) = (
            SELECT enabled, switched_by, switched_at FROM present.environments_environment WHERE uid = old.uid
        ) WHERE uid IN (SELECT uid FROM present.environments_environment WHERE NOT enabled);
        UPDATE main.environments_environment SET archived = 1
            WHERE uid IN (SELECT uid FROM present.environments_environment WHERE archived);
        UPDATE main.environments_environment SET openai_door = 0
            WHERE uid IN (SELECT uid FROM present.environments_environment WHERE NOT openai_door);
        """,
    ),
    _Step(
        "the revision numbers that are used up",
        """
        UPDATE main.environments_environment AS old SET last_lost_revision = (
            SELECT max(old.last_lost_revision, latest.last_lost_revision, max(revision.number))
            FROM present.environments_environment AS latest
            JOIN present.environments_revision AS revision ON revision.environment_id = latest.id
            WHERE latest.uid = old.uid
        ) WHERE uid IN (SELECT uid FROM present.environments_environment);
        """,
    ),
    _Step(
        "the removal of the platform's credentials",
        """
        DELETE FROM main.exports_platformaccount WHERE NOT EXISTS (SELECT 1 FROM present.exports_platformaccount);
        """,
    ),
    _Step(
        "what the platform holds",
        """
        CREATE TEMP TABLE pushed AS SELECT record.*, old.id AS old_id FROM present.exports_platformrecord AS record
            JOIN present.environments_environment AS latest ON latest.id = record.environment_id
            JOIN main.environments_environment AS old USING (uid);
        DELETE FROM main.exports_platformrecord WHERE environment_id IN (SELECT old_id FROM pushed);
        INSERT INTO main.exports_platformrecord
            (environment_id, at, user, subject, action, result, revision, uuid, status, facts, failure)
            SELECT old_id, at, user, subject, action, result, revision, uuid, status, facts, failure
            FROM pushed ORDER BY id;
        """,
    ),
    _Step(
        "the alerts, and the destinations that were removed or given a new URL",
        """
        DELETE FROM main.alerts_destination WHERE uid NOT IN (SELECT uid FROM present.alerts_destination);
        DELETE FROM main.alerts_destination_applications
            WHERE destination_id NOT IN (SELECT id FROM main.alerts_destination);
        UPDATE main.alerts_destination AS old SET (ciphertext, service, set_by, set_at) = (
            SELECT ciphertext, service, set_by, set_at FROM present.alerts_destination WHERE uid = old.uid
        );
        INSERT OR IGNORE INTO main.alerts_usedkey (digest) SELECT digest FROM present.alerts_usedkey;
        UPDATE main.alerts_alert SET is_open = 0
            WHERE environment_id IN (SELECT id FROM present.environments_environment);
        INSERT OR REPLACE INTO main.alerts_alert (id, environment_id, kind, key, title, lines, path, at, is_open)
            SELECT id, environment_id, kind, key, title, lines, path, at, is_open FROM present.alerts_alert
            WHERE environment_id IS NULL OR environment_id IN (SELECT id FROM main.environments_environment);
        INSERT OR REPLACE INTO main.alerts_delivery (id, alert_id, destination_id, destination_name, state, tries,
                unanswered, tried_at, url_set_at, failure, next_try_at)
            SELECT id, alert_id, destination_id, destination_name, state, tries,
                unanswered, tried_at, url_set_at, failure, next_try_at
            FROM present.alerts_delivery WHERE alert_id IN (SELECT id FROM main.alerts_alert);
        UPDATE main.alerts_delivery
            SET destination_id = NULL, state = CASE state WHEN 'waiting' THEN 'given_up' ELSE state END
            WHERE destination_id NOT IN (SELECT id FROM main.alerts_destination);
        """,
    ),
    _Step(
        "the watches that were stopped, and what their alerts last said",
        """
        CREATE TEMP TABLE watched AS SELECT old.id, schedule.for_prod, schedule.state, schedule.checked_at
            FROM present.watch_schedule AS schedule
            JOIN present.environments_environment AS latest ON latest.id = schedule.environment_id
            JOIN main.environments_environment AS old USING (uid);
        DELETE FROM main.watch_schedule WHERE environment_id NOT IN (SELECT id FROM watched);
        UPDATE main.watch_schedule AS old SET (for_prod, state, checked_at) = (
            SELECT min(for_prod, old.for_prod), CASE state WHEN 'broken' THEN state ELSE 'quiet' END, checked_at
            FROM watched WHERE id = old.environment_id
        );
        """,
    ),
    _Step(
        "the audit",
        """
        INSERT INTO main.audit_entry (id, at, actor, via, action, subject, detail, token, search_aid)
            SELECT id, at, actor, via, action, subject, detail, token, search_aid FROM present.audit_entry
            WHERE id > (SELECT coalesce(max(id), 0) FROM main.audit_entry);
        """,
    ),
    _Step(
        "the results of probes that were running",
        """
        UPDATE main.runs_probe AS old SET due_at = (SELECT due_at FROM present.runs_probe WHERE id = old.id)
            WHERE outcome = 'running' AND id IN (SELECT id FROM present.runs_probe WHERE outcome = 'running');
        INSERT INTO main.runs_record (probe_id, result) SELECT probe_id, result FROM present.runs_record
            WHERE probe_id IN (SELECT id FROM main.runs_probe WHERE outcome = 'running');
        """,
    ),
)

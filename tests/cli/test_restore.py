"""What a restore must not undo. These run in this process, on a copy of the tests' database."""

import sqlite3
import uuid
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from allauth.socialaccount.models import SocialAccount
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from clippyops.accounts import links, tokens, users
from clippyops.accounts.models import Link, User
from clippyops.server import backups
from probes.audit.actors import SYSTEM, Role
from probes.audit.models import Entry
from probes.core.errors import Conflict, Refused
from probes.db import processes
from probes.environments import apps, changes, lookup
from probes.environments.models import Environment
from probes.environments.plans import Change
from probes.exports.models import PlatformAccount
from probes.exports.platform import holdings
from probes.runs.history import upkeep
from probes.runs.models import RUNNING, Probe, Record, Tally
from probes.scans.checks.models import Check

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="restore is for the embedded database")


@pytest.fixture(autouse=True)
def live(django_db_setup, django_db_blocker, settings, tmp_path):
    """A restore replaces the whole file, so it cannot run in the `db` fixture's transaction."""
    shared, settings.DATA_DIR = connection.settings_dict["NAME"], tmp_path
    with django_db_blocker.unblock():
        connection.close()
        with closing(sqlite3.connect(shared)) as source, closing(sqlite3.connect(tmp_path / "live")) as copy:
            source.backup(copy)
        connection.settings_dict["NAME"] = str(tmp_path / "live")
        apps.seed()
        User.objects.create(username="admin", role=Role.ADMIN)
        User.objects.create(username="ann", role=Role.OPERATOR, may_export_secrets=True)
        yield tmp_path / "live"
        connection.close()
        connection.settings_dict["NAME"] = shared


def back_up():
    path = Path(connection.settings_dict["NAME"]).with_name("backup")
    backups.back_up(path)
    return path


def restore(path):
    warnings = []
    backups.restore(path, warnings.append)
    return " ".join(warnings)


def set_rights(name, role, *, secrets=False, active=True):
    users.change(SYSTEM, users.find(name), role=role, may_export_secrets=secrets, active=active)


def save_scope(scope, base=None):
    dev = lookup.environment("dev")
    changes.save(SYSTEM, dev, base or dev.revision.number, Change({"vars.scope": scope}))
    return dev.revision


def start_probe():
    dev, due = lookup.environment("dev"), timezone.now() + timedelta(hours=1)
    return Probe.objects.create(environment=dev, revision=dev.revision, process=processes.this(), due_at=due)


def test_access_that_was_taken_away_stays_away_and_none_is_gained():
    users.set_password(users.find("ann"), "the leaked password")
    users.add(SYSTEM, "promoted", Role.VIEWER)
    token = tokens.create(SYSTEM, users.find("ann"), "ci", 1, None, secrets_too=False)
    backup = back_up()
    set_rights("ann", Role.ENGINEER)
    set_rights("promoted", Role.OPERATOR, secrets=True)
    users.set_password(users.find("ann"), "the new password")
    tokens.revoke(SYSTEM, token[5:17])
    assert restore(backup) == ""
    assert users.find("ann").rights == "engineer, may not export secrets"
    assert users.find("ann").check_password("the new password")
    assert users.find("promoted").rights == "viewer, may not export secrets"
    assert tokens.actor_for(token) is None


def test_someone_who_came_and_was_removed_since_stays_removed():
    backup = back_up()
    SocialAccount.objects.create(user=users.add(SYSTEM, "left", Role.VIEWER), provider="sso", uid="their-id")
    set_rights("left", Role.VIEWER, active=False)
    for _ in range(2):
        restore(backup)
        assert SocialAccount.objects.get(uid="their-id").user.state == "removed"


def test_a_restore_that_leaves_no_admin_says_how_to_get_one():
    backup = back_up()
    set_rights("ann", Role.ADMIN)
    set_rights("admin", Role.VIEWER)
    assert "clippyops user add" in restore(backup)


def test_what_was_closed_since_stays_closed():
    PlatformAccount.objects.create(tsg_id="1")
    backup = back_up()
    changes.archive(SYSTEM, lookup.environment("staging"), archived=True)
    PlatformAccount.objects.all().delete()
    restore(backup)
    assert lookup.environment("staging").archived
    assert not PlatformAccount.objects.exists()


def test_a_revision_number_is_never_given_twice():
    backup = back_up()
    assert [save_scope(scope).number for scope in ("two", "three")] == [2, 3]
    for _ in range(2):
        restore(backup)
    assert lookup.environment("dev").revision.number == 1
    with pytest.raises(Conflict, match="A backup was restored"):
        save_scope("from a page left open", base=3)
    fourth = save_scope("four")
    assert fourth.number == 4
    assert lookup.previous(fourth).number == 1


@pytest.mark.parametrize("pushed", [1, 2])
def test_the_platform_is_not_said_to_hold_what_a_later_push_replaced(pushed):
    dev, saved = lookup.environment("dev"), {"subject": "adapter", "action": "update", "result": "done"}
    dev.platform_records.create(revision=1, status="DRAFT", **saved)
    backup = back_up()
    save_scope("two")
    dev.platform_records.create(revision=pushed, status="ACTIVE", **saved)
    restore(backup)
    assert (holdings.of(dev).adapter, holdings.of(dev).revision, dev.platform_records.count()) == ("active", pushed, 2)


def test_a_probe_that_was_running_at_the_backup_is_as_it_is_now():
    finished, gone, running = start_probe(), start_probe(), start_probe()
    backup = back_up()
    Probe.objects.filter(pk=finished.pk).update(due_at=timezone.now())
    upkeep.end_orphans()
    result = Record.objects.get().result | {"outcome": "ok", "reply": "Hello.", "diagnosis": None}
    Record.objects.update(result=result)
    Probe.objects.filter(pk=gone.pk).delete()
    restore(backup)
    assert Probe.objects.get(pk=finished.pk).reply == "Hello."
    assert Record.objects.get(pk=finished.pk).result == result
    assert Tally.objects.get(outcome="ok").count == 1
    assert Probe.objects.get(pk=gone.pk).cause == "probe_interrupted"
    assert Probe.objects.get(pk=running.pk).outcome == RUNNING


def test_going_back_to_a_database_that_was_set_aside_revives_no_link():
    backup = back_up()
    links.for_user(SYSTEM, users.find("ann"))
    restore(backups.restore(backup, print))
    assert not Link.objects.exists()


def test_a_restore_can_be_the_first_command_after_an_upgrade():
    backup = back_up()
    save_scope("two")
    set_rights("ann", Role.VIEWER)
    MigrationExecutor(connection).migrate([("environments", "0003_keep_cached_tokens")])
    earlier = backups.restore(backup, print)
    assert users.find("ann").role == Role.VIEWER
    assert save_scope("three").number == 3
    with closing(sqlite3.connect(earlier)) as kept:
        assert "last_lost_revision" not in "".join(kept.iterdump())


def test_a_change_during_a_restore_waits_for_it_and_is_kept(live, monkeypatch):
    backup, carry_over = back_up(), backups._carry_over
    demotion = "UPDATE accounts_user SET role = 'viewer' WHERE username = 'ann'"
    with closing(sqlite3.connect(live, timeout=0, isolation_level=None)) as server:

        def meanwhile(*arguments):
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                server.execute(demotion)
            assert server.execute("SELECT count(*) FROM accounts_user").fetchall() == [(2,)]
            return carry_over(*arguments)

        monkeypatch.setattr(backups, "_carry_over", meanwhile)
        assert restore(backup) == ""
        server.execute(demotion)
        assert server.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert users.find("ann").role == "viewer"


def test_a_step_that_fails_stops_the_restore(live):
    backup = back_up()
    save_scope("two")
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE accounts_apitoken RENAME TO elsewhere")
    with pytest.raises(Refused, match=r"revoked tokens \(no such table.*Nothing has been changed"):
        restore(backup)
    assert lookup.environment("dev").revision.number == 2
    assert list(live.parent.glob("before-restore-*")) == []


@pytest.mark.parametrize(
    ("table", "lost", "role"), [("audit_entry", "the audit", "viewer"), (None, "revocations", "operator")]
)
def test_a_damaged_database_is_replaced_and_what_it_could_not_give_is_named(live, table, lost, role):
    backup = back_up()
    set_rights("ann", Role.VIEWER)
    with connection.cursor() as cursor:
        pages = dict(cursor.execute("SELECT name, rootpage FROM sqlite_master").fetchall())
        (size,) = cursor.execute("PRAGMA page_size").fetchone()
    connection.close()
    with live.open("r+b") as file:
        file.seek((pages[table] - 1) * size if table else 0)
        file.write(b"\xff" * size)
    assert f"check it: {lost}" in restore(backup)
    assert users.find("ann").role == role
    assert Entry.objects.exists()


def test_another_installations_backup_is_taken_as_it_is():
    token = tokens.create(SYSTEM, users.find("ann"), "ci", 1, None, secrets_too=False)
    backup = back_up()
    for environment in Environment.objects.all():
        Environment.objects.filter(pk=environment.pk).update(uid=uuid.uuid4())
    set_rights("ann", Role.VIEWER, active=False)
    assert "another installation" in restore(backup)
    assert tokens.actor_for(token).role == Role.OPERATOR


def test_long_work_that_was_under_way_at_the_backup_is_interrupted():
    for state in ("waiting", "running", "done"):
        Check.objects.create(state=state, process=processes.this(), heartbeat_at=timezone.now())
    restore(back_up())
    assert [check.state for check in Check.objects.order_by("pk")] == ["interrupted", "interrupted", "done"]


def test_a_token_keeps_its_limits():
    limits = {"environments": [lookup.environment("dev")], "scan_only": True}
    token = tokens.create(SYSTEM, users.find("ann"), "scanner", 1, None, secrets_too=False, **limits)
    assert restore(back_up()) == ""
    assert tokens.actor_for(token).environments == {"dev"}
    assert tokens.actor_for(token).scan_only

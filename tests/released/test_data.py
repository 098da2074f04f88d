"""What a release stored opens whole: its data folder, its backup, and the same rows on PostgreSQL."""

import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.released import interfaces, listings, stored
from tests.support.once import once
from tests.support.site import POSTGRES, Site

DATABASE = "data/clippyops.sqlite3"
NOT_IN_A_BACKUP = ("clippyops.accounts.models:Link", "probes.environments.models:CachedAuth")
# These sentences are written on each reading, and may be reworded.
WORDING = ("status_reason", "last_fix")


@pytest.fixture(scope="module", params=listings.RELEASES)
def release(request):
    return request.param


# Each way of opening the data gives `then`, which is what the release saw, and `now`, which today's code sees.
@pytest.fixture(scope="module")
def folder(release):
    def make(path):
        site = Site(path, postgres="")
        then = stored.unpack(release, site)
        return {"then": then, "now": stored.visit(site, "--answers"), "path": str(path)}

    return SimpleNamespace(**once(f"folder-{release}", make))


@pytest.fixture(scope="module")
def backup(release):
    def make(path):
        site = Site(path, postgres="")
        then = stored.unpack(release, site)
        for model in NOT_IN_A_BACKUP:
            del then["rows"][model]
        (site.folder / DATABASE).unlink()
        site.run("restore", "backup.sqlite3")
        return {"then": then, "now": stored.visit(site)}

    return SimpleNamespace(**once(f"backup-{release}", make))


@pytest.fixture(scope="module")
def on_postgres(release):
    def make(path):
        site = Site(path)
        then = stored.unpack(release, site)
        site.env["CLIPPYOPS_ENCRYPTION_KEYS"] = ",".join((site.data / "encryption.keys").read_text().split())
        stored.run(site, "postgres", site.folder / DATABASE)
        return {"then": then, "now": stored.visit(site)}

    return SimpleNamespace(**once(f"postgres-{release}", make))


# The mark is how `--database-only` selects it.
@pytest.fixture(params=[pytest.param("on_postgres", marks=pytest.mark.django_db)] if POSTGRES else ["folder", "backup"])
def data(request, release):
    return request.getfixturevalue(request.param)


def differences(then, now, path=""):
    """Yield each value of `then` that `now` lacks or has changed. `now` may hold more."""
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then:
            if key not in now:
                yield f"{path}/{key} is missing"
            elif key not in WORDING:
                yield from differences(then[key], now[key], f"{path}/{key}")
    elif then != now:
        yield f"{path} was {then!a:.200}, and is {now!a:.200}"


def test_every_row_is_whole_and_every_secret_decrypts(data):
    listings.fail_on(list(differences(data.then["rows"], data.now["rows"])))


def test_the_old_token_reads_each_environment_with_its_script_version_and_status(data):
    listings.fail_on(list(differences(data.then["environments"], data.now["environments"])))


def test_the_api_gives_every_stored_result(data):
    listings.fail_on(list(differences(data.then["results"], data.now["results"])))


def test_the_old_password_opens_the_page_of_everything_stored(data):
    listings.fail_on(list(differences(dict.fromkeys(data.then["pages"], 200), data.now["pages"])))


def test_an_old_validation_still_exports_the_same_values(data):
    def values(seen):
        return [line for line in seen["export"]["content"].splitlines() if not line.startswith("#")]

    assert values(data.now) == values(data.then)


def test_a_stored_conversation_sends_its_messages_again(data):
    reply = data.now["continued"]["model"]["reply"]
    assert reply == "This is turn 3 of our conversation. Just before, you said: Remember the paper clip."


def test_a_stored_conversation_keeps_its_session(data):
    def session(seen):
        (sent,) = [exchange for exchange in seen["continued"]["dev"]["attempts"][-1]["exchanges"] if exchange["main"]]
        return json.loads(sent["request_body"])["conversationId"]

    assert data.now["continued"]["dev"]["outcome"] == "ok"
    assert session(data.now) == session(data.then)


def test_real_answers_have_every_released_json_field(release, folder):
    listings.fail_on(interfaces.losses(listings.read(release, "answers"), interfaces.answers(folder.now["answers"])))


def test_an_old_backup_restored_over_upgraded_data_keeps_what_must_not_go_back(folder, embedded):
    def query(statement):
        with closing(sqlite3.connect(embedded.folder / DATABASE, isolation_level=None)) as database:
            return database.execute(statement).fetchall()

    shutil.copytree(folder.path, embedded.folder, dirs_exist_ok=True)
    query("UPDATE environments_environment SET enabled = 0 WHERE slug = 'staging'")
    audit = query("SELECT * FROM audit_entry ORDER BY id")
    last_ids = query("SELECT name, seq FROM sqlite_sequence WHERE name LIKE 'runs%' ORDER BY name")
    embedded.run("restore", "backup.sqlite3")
    assert query("SELECT count(*) FROM runs_probe") == [(len(folder.then["results"]),)]
    assert query("SELECT enabled FROM environments_environment WHERE slug = 'staging'") == [(0,)]
    assert query("SELECT * FROM audit_entry ORDER BY id")[: len(audit)] == audit
    assert query("SELECT name, seq FROM sqlite_sequence WHERE name LIKE 'runs%' ORDER BY name") == last_ids

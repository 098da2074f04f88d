"""What a release stored opens whole: its data folder, its backup, and the same rows on PostgreSQL."""

import copy
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.released import interfaces, listings, stored
from tests.support.once import once
from tests.support.site import POSTGRES, Site

DATABASE = "data/clippyops.sqlite3"
NOT_IN_A_BACKUP = ("accounts_link", "environments_cachedauth", "environments_issuedtoken", "pages_submission")
# The first release had no scans, checks, rehearsals, alerts or limited tokens.
since_the_first = pytest.mark.parametrize("release", listings.RELEASES_SINCE_THE_FIRST, indirect=True)


@pytest.fixture(scope="module", params=listings.RELEASES)
def release(request):
    return request.param


# Each way of opening the data gives `then`, which is what the release saw, and `now`, which today's code sees.
@pytest.fixture(scope="module")
def folder(release):
    def make(path):
        site = Site(path, postgres="")
        then = stored.unpack(release, site)
        return {"then": then, "now": stored.visit(site, "--pages", "--answers"), "path": str(path)}

    return SimpleNamespace(**once(f"folder-{release}", make))


@pytest.fixture(scope="module")
def backup(release):
    def make(path):
        site = Site(path, postgres="")
        then = stored.unpack(release, site)
        for table in NOT_IN_A_BACKUP:
            then["rows"].pop(table, None)
        audit = then["rows"]["audit_entry"]  # a backup is made before the entry that tells of it
        then["rows"]["audit_entry"] = {key: row for key, row in audit.items() if row["action"] != "data.backed_up"}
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
        return {"then": then, "now": stored.visit(site, "--pages")}

    return SimpleNamespace(**once(f"postgres-{release}", make))


# The mark is how `--database-only` selects it.
@pytest.fixture(params=[pytest.param("on_postgres", marks=pytest.mark.django_db)] if POSTGRES else ["folder", "backup"])
def data(request, release):
    return request.getfixturevalue(request.param)


# A restored backup has the same rows, so what is costly to look at is looked at only here.
@pytest.fixture(params=[pytest.param("on_postgres", marks=pytest.mark.django_db)] if POSTGRES else ["folder"])
def upgraded(request, release):
    return request.getfixturevalue(request.param)


def differences(then, now, path=""):
    """Yield each value of `then` that `now` lacks or has changed. `now` may hold more."""
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then:
            if key not in now:
                yield f"{path}/{key} is missing"
            else:
                yield from differences(then[key], now[key], f"{path}/{key}")
    elif then != now:
        yield f"{path} was {then!a:.200}, and is {now!a:.200}"


def facts(value):
    """Leave out the sentences, which are written on each reading and may be reworded."""
    if isinstance(value, dict):
        return {key: facts(item) for key, item in value.items() if not (isinstance(item, str) and " " in item)}
    if isinstance(value, list):
        return [facts(item) for item in value] if all(isinstance(item, dict) for item in value) else value
    return value


def test_every_row_is_whole_and_every_secret_decrypts(data):
    then = copy.deepcopy(data.then["rows"])
    failures = Counter(str(probe["episode"]) for probe in then["runs_probe"].values())
    for number, incident in then["runs_episode"].items():  # an upgrade counts a watch's failures, which were left out
        incident["count"] = max(incident["count"], failures[number])
    listings.fail_on(list(differences(then, data.now["rows"])))


def test_the_old_token_reads_each_environment_with_its_status(data):
    listings.fail_on(list(differences(facts(data.then["environments"]), data.now["environments"])))


def test_no_environment_moves_to_another_script(data):
    def scripts(seen):
        tables, found = seen["rows"], {}
        for row in tables["environments_environment"].values():
            version = tables["environments_revision"][str(row["current"])]["version"]
            found[row["slug"]] = version, tables["adapters_version"][str(version)]["source"]
        return found

    assert scripts(data.now) == scripts(data.then)


def test_the_stored_scripts_still_get_their_replies(data):
    assert data.now["replies"] == data.then["replies"]


@since_the_first
def test_the_api_reports_the_same_of_scans_checks_rehearsals_and_alerts(data):
    then = facts(data.then["reports"])
    for path in [path for path in then if path.startswith("/scans/")]:
        del then[path]["state"]  # it had not been quiet for long enough to have ended
    listings.fail_on(list(differences(then, data.now["reports"])))


@since_the_first
def test_a_break_that_was_told_is_still_open(data):
    assert [alert["kind"] for alert in data.now["reports"]["/alerts"]["items"] if alert["open"]] == ["broken"]


@since_the_first
def test_a_limited_token_keeps_its_limits(data):
    assert data.now["limited"] == data.then["limited"]


def test_the_api_gives_every_stored_result(data):
    listings.fail_on(list(differences(data.then["results"], data.now["results"])))


def test_the_old_password_opens_the_page_of_everything_stored(upgraded):
    assert {page: status for page, status in upgraded.now["pages"].items() if status != 200} == {}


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

"""kill -9 in the middle of things, and what a restart then finds."""

import contextlib
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from tests.support.site import Site, descendants, is_running, wait_for

pytestmark = pytest.mark.real_children
_FOREVER = "SELECT count(*) FROM " + ", ".join(["django_migrations"] * 9)
_KEYS_IN_USE = "SELECT DISTINCT substr(ciphertext, 1, 12) FROM environments_secret"
# Other tests use the same server, each with a database of its own.
_WAITING_FOR_A_LOCK = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def kill(site):
    family = descendants(site.process.pid)
    site.process.kill()
    site.process.wait()
    wait_for(lambda: not any(map(is_running, family)))
    return family


def restart(site, *flags):
    site.serve(*flags, port=int(site.url.rpartition(":")[2]))


def sql(site, statement, timeout=5):
    if url := site.env.get("DATABASE_URL"):
        with psycopg.connect(url) as database:
            return database.execute(statement).fetchall()
    with contextlib.closing(sqlite3.connect(site.data / "clippyops.sqlite3", timeout=timeout)) as database, database:
        return database.execute(statement).fetchall()


@contextlib.contextmanager
def stalling(site, event):
    """Make the database hang at a given write, so that the kill lands inside its transaction."""
    sql(site, f"CREATE TRIGGER stall {event} BEGIN {_FOREVER}; END")

    def reached():
        with contextlib.suppress(sqlite3.OperationalError):
            sql(site, "BEGIN IMMEDIATE", timeout=1)
            return False
        return True

    yield reached
    sql(site, "DROP TRIGGER stall")


@contextlib.contextmanager
def stalling_the_audit(site):
    """The audit entry is a change's last write."""
    if url := site.env.get("DATABASE_URL"):
        with psycopg.connect(url) as holder:
            holder.execute("LOCK audit_entry IN SHARE MODE")
            yield lambda: sql(site, _WAITING_FOR_A_LOCK)
    else:
        with stalling(site, "BEFORE INSERT ON audit_entry") as reached:
            yield reached


def test_in_a_stream(site):
    client = site.serve("--demo").admin()
    client.submit("/environments/dev/probe/", prompt="acknowledged")
    with client.probing("/fault slow") as response:
        lines = response.iter_lines()
        assert "event: delta" in lines
        assert len(kill(site)) >= 4  # the practice target, the server's worker, the runner and a script
    restart(site, "--demo")
    cut, earlier = client.history()
    assert (cut["outcome"], cut["diagnosis"]["cause"], earlier["outcome"]) == ("error", "probe_interrupted", "ok")
    page, whole = (client.get(f"/probes/{it['id']}/").text for it in (cut, earlier))
    assert "may have reached the target" in page
    assert ("No timeline was recorded" in page, "<dt>Attempts" in page, "<dt>Attempts" in whole) == (True, False, True)


@pytest.mark.parametrize("way", ["save", "import"])
def test_in_a_change(site, target, way):
    client = site.serve().admin()
    client.configure("dev", target.settings)
    preview = client.submit("/environments/dev/import/", text="SCOPE=half\nCLIENT_SECRET=half-written").text
    ticket = re.search(r'name="ticket" value="(\w+)"', preview)[1]

    def change():
        if way == "import":
            return client.submit("/environments/dev/import/", ticket=ticket, base=2)
        return client.configure("dev", {"vars.scope": "half", "secrets.client_secret": "half-written"})

    counts = "SELECT count(*) FROM environments_revision UNION ALL SELECT count(*) FROM environments_secret"
    before = sql(site, counts)
    with ThreadPoolExecutor() as pool, stalling_the_audit(site) as reached:
        sent = pool.submit(change)
        wait_for(reached)
        kill(site)
        assert isinstance(sent.exception(), httpx.TransportError)
    restart(site)
    assert (sql(site, counts), site.json("probe", "--env", "dev", "hi")["revision"]) == (before, 2)
    assert change().status_code == 302


@pytest.mark.parametrize("call", ["POST", "PUT"], ids=["creating", "activating"])
def test_in_a_push(site, target, platform, call):
    site.env |= platform.env
    client, taken, killed = site.serve().admin(), threading.Event(), threading.Event()
    client.configure("dev", target.settings)
    client.submit("/environments/dev/validate/")

    def push():
        fingerprint = re.search(
            r'name="fingerprint" value="(\w+)"', client.get("/environments/dev/push/?channel=lab").text
        )[1]
        return client.submit("/environments/dev/push/", channel="lab", fingerprint=fingerprint)

    def unanswered(usual):
        answer = usual()
        taken.set()
        killed.wait(60)
        return answer

    platform.surprises[call] = [unanswered]
    with ThreadPoolExecutor() as pool:
        pool.submit(push)
        wait_for(taken.is_set)
        assert "Another push of dev is under way" in push().text
        kill(site)
        killed.set()
    restart(site)
    seen = "adapter draft" if call == "POST" else "adapter active"  # by the second push's dry run
    assert seen in client.get("/environments/dev/export/").text
    assert "push.started" in client.get("/audit/?kind=pushes").text
    assert push().status_code == 302
    assert [adapter["status"] for adapter in platform.adapters.values()] == ["ACTIVE"]


def test_in_a_key_rotation(embedded, target):
    embedded.run("env", "import", "dev", target.config_file(embedded.folder), "--yes")
    with stalling(embedded, "BEFORE UPDATE ON environments_secret WHEN old.id = 2") as reached:
        embedded.start("keys", "rotate")
        wait_for(lambda: len(sql(embedded, _KEYS_IN_USE)) == 2 and reached())
        kill(embedded)
    assert len(sql(embedded, _KEYS_IN_USE)) == 2
    assert embedded.json("probe", "--env", "dev", "hi")["outcome"] == "ok"
    embedded.run("keys", "rotate")
    assert (len(sql(embedded, _KEYS_IN_USE)), len((embedded.data / "encryption.keys").read_text().split())) == (1, 3)


def test_in_a_key_rotation_on_postgresql(postgres, tmp_path, target):
    with contextlib.closing(Site(tmp_path, postgres.url)) as site:
        site.run("env", "import", "dev", target.config_file(site.folder), "--yes")
        old, new = site.env["CLIPPYOPS_ENCRYPTION_KEYS"], "5f" * 32
        site.env["CLIPPYOPS_ENCRYPTION_KEYS"] = f"{new},{old}"
        with psycopg.connect(site.env["DATABASE_URL"]) as holder:
            holder.execute("SELECT 1 FROM environments_secret WHERE id = 2 FOR UPDATE")
            site.start("keys", "rotate")
            wait_for(lambda: sql(site, _WAITING_FOR_A_LOCK))
            kill(site)
            assert len(sql(site, _KEYS_IN_USE)) == 2
            assert site.json("probe", "--env", "dev", "hi")["outcome"] == "ok"
        site.run("keys", "rotate")
        site.env["CLIPPYOPS_ENCRYPTION_KEYS"] = new
        assert site.json("probe", "--env", "dev", "hi")["outcome"] == "ok"

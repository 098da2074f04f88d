"""The product as its users run it: the command line and the server, in processes of their own."""

import functools
import hashlib
import json
import os
import re
import shutil
import sqlite3
import ssl
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path
from subprocess import PIPE
from urllib.parse import urlsplit

import httpx
import pytest

from tests.support import forks
from tests.support.once import once
from tests.support.postgres import Postgres

PROGRAM = str(Path(sys.executable).with_name("clippyops"))
ROOT = Path(__file__).parents[2]
DATABASE = "clippyops.sqlite3"
PASSWORD = "a long test password"
POSTGRES = os.environ.get("TEST_DATABASE_URL", "")
# Before any other command, a new site has no data folder yet.
_FILL_A_NEW_SITE = ("env ", "alert ", "adapter add ", "adapter new ", "user ")
_MIGRATED = "migrated"
_TABLES = "SELECT 1 FROM pg_tables WHERE schemaname = 'public'"
_MIGRATE_WITHOUT_SEEDING = """
import gc, os, django
from django.core.management import call_command
from django.db import connection
from probes.environments import apps
gc.set_threshold(100_000)
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.site_settings"
apps.seed = lambda **_: None
django.setup()
call_command("migrate", verbosity=0, skip_checks=True)
connection.close()
"""


def need(found, what):
    """Skip where something is missing, except in CI, where everything must run."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def need_program(*names):
    return need(next(filter(None, map(shutil.which, names)), None), f"{' or '.join(names)} on PATH")


def wait_for(condition, seconds=60):
    started = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "it never happened"
        time.sleep(0.03 + waited / 30)  # asking can be costly, so a long wait asks less often
    return found


def finished(process, stdin=None):
    with process:
        try:
            said = process.communicate(stdin, timeout=120)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, *said)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def descendants(pid):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    pairs = [tuple(map(int, line.split())) for line in listing.splitlines()]
    found = [pid]
    for parent in found:
        found += [child for child, its_parent in pairs if its_parent == parent]
    return found[1:]


def _execute(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(statement).rowcount


@functools.cache
def schema():
    """Return the file of a SQLite database that has only been migrated. It is kept until a migration changes."""
    files = sorted([*ROOT.glob("clippyops/**/migrations/*.py"), *ROOT.glob("probes/**/migrations/*.py")])
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, [*files, ROOT / "requirements.txt"]))).hexdigest()
    kept = ROOT / ".pytest_cache" / f"schema-{digest[:16]}.sqlite3"

    def make(folder):
        site = Site(folder, postgres="")
        site.program = [sys.executable, "-c", _MIGRATE_WITHOUT_SEEDING]
        site.data.mkdir()
        site.run()
        kept.parent.mkdir(exist_ok=True)
        os.replace(shutil.copy(site.data / DATABASE, f"{kept}.{os.getpid()}"), kept)

    if not kept.exists():
        once("schema", make)
    return kept


def _migrate(folder, postgres):
    site = Site(folder, postgres)
    if not postgres:
        site.data.mkdir(mode=0o700)
        copy_database(schema(), site.data / DATABASE)
    site.run("manage", "shell", "-c", "pass")  # any command migrates first
    if not postgres:
        return str(site.data / DATABASE)
    _execute(postgres, f"ALTER DATABASE {site._database} RENAME TO {_MIGRATED}")
    return _MIGRATED


@functools.cache
def migrated(postgres):
    """Return a migrated database for others to copy: its name on the suite's PostgreSQL, or else its file."""
    return once("migrated-postgres" if postgres else "migrated-sqlite", lambda folder: _migrate(folder, postgres))


def migrated_cluster():
    """Return the folder of a stopped PostgreSQL that holds a migrated database for sites to copy."""

    def make(folder):
        with Postgres() as server:
            _migrate(folder, server.url)
            server.keep_in(folder / "cluster")
        return str(folder / "cluster")

    return once("migrated-cluster", make)


def copy_database(original, path):
    with closing(sqlite3.connect(original)) as source, closing(sqlite3.connect(path)) as copy:
        copy.execute("PRAGMA synchronous=OFF")
        source.backup(copy)
    os.chmod(path, 0o600)


class Site:
    """With `shortcuts`, it copies a migrated database, hashes passwords cheaply and forks its commands.

    Turn them off to test a first start. They are also off once `program` or one of Python's own variables changes.
    """

    def __init__(self, folder, postgres=POSTGRES, *, shortcuts=True):
        self.shortcuts, self._postgres = shortcuts, postgres
        self.folder, self.data, self.log = folder, folder / "data", folder / "server.log"
        self.program = [PROGRAM]
        self.process = self.url = None
        self._clients, self._has_tables = [], False
        ours = ("CLIPPYOPS_SECRET", "CLIPPYOPS_ENCRYPTION", "CLIPPYOPS_LOG", "DATABASE_URL", "DJANGO_")
        self.env = {name: it for name, it in os.environ.items() if not name.startswith(ours)}
        self.env["CLIPPYOPS_DATA_DIR"] = str(self.data)
        if postgres:
            self._database = f"site_{uuid.uuid4().hex}"
            _execute(postgres, f"CREATE DATABASE {self._database}")
            self.env["DATABASE_URL"] = urlsplit(postgres)._replace(path=f"/{self._database}").geturl()
            self.env["CLIPPYOPS_SECRET_KEY"] = self.env["CLIPPYOPS_ENCRYPTION_KEYS"] = uuid.uuid4().hex * 2

    @property
    def _takes_shortcuts(self):
        read_at_start = [name for name in {*self.env, *os.environ} if name.startswith(("PYTHON", "LC_", "LANG", "TZ"))]
        same_python = all(self.env.get(name) == os.environ.get(name) for name in read_at_start)
        return self.shortcuts and self.program == [PROGRAM] and same_python

    @property
    def _variables(self):
        if self._takes_shortcuts:
            return {"DJANGO_SETTINGS_MODULE": "tests.support.site_settings"} | self.env
        return self.env

    def _copy_database_if_new(self):
        if not self._takes_shortcuts:
            return
        url = self.env.get("DATABASE_URL")
        if url and self._postgres and not self._has_tables and not _execute(url, _TABLES):
            template = migrated(POSTGRES) if self._postgres == POSTGRES else _MIGRATED
            _execute(self._postgres, f"DROP DATABASE {self._database}")
            _execute(self._postgres, f"CREATE DATABASE {self._database} TEMPLATE {template}")
        elif not url and not (self.data / DATABASE).exists():
            self.data.mkdir(mode=0o700, exist_ok=True)
            copy_database(migrated(""), self.data / DATABASE)
        self._has_tables = True  # never asked again, since a test may stop its PostgreSQL

    def open(self, arguments, **streams):
        kind = forks.Command if self._takes_shortcuts else subprocess.Popen
        return kind([*self.program, *map(str, arguments)], env=self._variables, cwd=self.folder, **streams)

    def run(self, *arguments, stdin="", status=0):
        if " ".join(map(str, arguments)).startswith(_FILL_A_NEW_SITE):
            self._copy_database_if_new()
        ran = finished(self.open(arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True), stdin)
        assert ran.returncode == status, ran.stdout + ran.stderr
        assert "Traceback" not in ran.stderr or "adapter.py" in ran.stderr, ran.stderr
        return ran

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def python(self, code):
        return self.run("manage", "shell", "-v", "0", "-c", code).stdout.strip()

    def start(self, *arguments):
        with self.log.open("w") as log:
            self.process = self.open(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def serve(self, *flags, port=0):
        self._copy_database_if_new()
        self.start("serve", "--bind", f"127.0.0.1:{port}", *flags)
        wait_for(lambda: "ClippyOps is at" in self.log.read_text() or self.process.poll() is not None, 90)
        assert self.process.poll() is None, self.log.read_text()
        self.url = re.search(r"ClippyOps is at (\S+)", self.log.read_text())[1]
        return self

    @property
    def link(self):
        return re.search(r"http\S+/link/\S+", self.log.read_text())[0]

    def client(self):
        # The site has no TLS, and loading the roots for it would take a tenth of a second.
        no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._clients.append(Visitor(base_url=self.url, timeout=60, trust_env=False, verify=no_roots))
        return self._clients[-1]

    def admin(self):
        """Create the administrator, and return a client that is signed in as them."""
        client = self.client()
        client.get(self.link)
        assert client.submit(self.link, username="admin", password1=PASSWORD, password2=PASSWORD).status_code == 302
        return client

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.process.wait(30)

    def close(self):
        for client in self._clients:
            client.close()
        if self.process and self._takes_shortcuts:
            self.process.kill()  # its children end with it, as tests/drills/test_crashes.py shows
            self.process.wait(30)
        self.stop()


class Visitor(httpx.Client):
    def form(self, fields):
        return fields | {"csrfmiddlewaretoken": self.cookies["clippyops_csrf"]}

    def submit(self, url, **fields):
        return self.post(url, data=self.form(fields))

    def configure(self, slug, settings):
        page = self.get(f"/environments/{slug}/").text
        fields = {"base": re.search(r'name="base" value="(\d+)"', page)[1], "tier": slug, "confirmed": "on"}
        fields["adapter"] = re.search(r'value="(\d+)" selected', page)[1]
        return self.submit(f"/environments/{slug}/", **fields | settings)

    def probing(self, prompt, slug="dev"):
        headers = {"Accept": "text/event-stream"}
        return self.stream("POST", f"/environments/{slug}/probe/", data=self.form({"prompt": prompt}), headers=headers)

    def history(self):
        return [json.loads(line) for line in self.get("/history.jsonl").text.splitlines()]

import contextlib
import gc
import os
import signal
import subprocess

import pytest
from django.db import connection
from django.db.models.signals import post_migrate
from hypothesis import settings as hypothesis_settings

from clippyops.accounts.models import User
from probes.adapters import versions
from probes.audit.actors import SYSTEM, Role
from probes.core.sandbox.launcher import Launcher
from probes.core.turn.attempts import Ask, Turn, TurnResources
from probes.environments import changes, lookup
from probes.environments.plans import Change
from tests.support import forks
from tests.support.markup import Client
from tests.support.platform import Platform
from tests.support.postgres import Postgres, programs
from tests.support.site import POSTGRES, Site, copy_database, migrated, migrated_cluster, need, schema
from tests.support.target import Target

pytest_plugins = ["tests.support.browser", "tests.support.drills", "tests.support.selection"]
hypothesis_settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
hypothesis_settings.load_profile("quick")


def pytest_configure(config):
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    if not hasattr(config, "workerinput"):  # the workers share these
        # A job in the background ignores Ctrl-C, and so would each program that a test sends it to.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stack.enter_context(forks.origins())


def pytest_collection_finish():
    # Each test that commits ends by emptying the database. Django would then refill a table that nothing here reads.
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    gc.freeze()  # what has been imported stays, so no collection needs to look at it again


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_keepdb, django_db_modify_db_settings, worker_id):
    """Each worker starts from a copy of a migrated database."""
    if not POSTGRES:
        copy_database(schema(), connection.settings_dict["TEST"]["NAME"])
        return True
    if worker_id != "master":
        connection.settings_dict["TEST"]["TEMPLATE"] = migrated(POSTGRES)
    return django_db_keepdb


@pytest.fixture(autouse=True)
def _fork_children(request, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", forks.ChildOfTest)
    if request.node.get_closest_marker("real_children"):
        monkeypatch.setenv("TEST_REAL_CHILDREN", "1")


@pytest.fixture
def target():
    with Target() as started:
        yield started


@pytest.fixture
def platform(monkeypatch):
    # The stand-in has no TLS, and each client would spend a tenth of a second loading the public roots.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", os.environ["TEST_SHARED_DIR"])
    with Platform() as started:
        yield started


@pytest.fixture(scope="session")
def launcher():
    with contextlib.closing(Launcher(warm=True)) as started:
        with Target() as target:  # so that no test's deadline has to cover the runner's start
            list(Turn(target.config(), Ask("hello"), TurnResources(started)).events())
        yield started


@pytest.fixture
def turn(launcher):
    """Run one turn of the core, with no database. The events are on the turn, as `seen`."""

    def run(config, prompt="hello", *, conversation=None, around=None, **asked):
        ask = Ask(prompt, **{"attempts": 1} | asked)
        made = Turn(config, ask, TurnResources(launcher, **around or {}), conversation)
        made.seen = list(made.events())
        return made

    return run


@pytest.fixture
def people(db):
    """One user of each role, named after it."""
    return {role.value: User.objects.create(username=role.value, role=role) for role in Role}


@pytest.fixture
def admin(people):
    return people["admin"].actor("page")


@pytest.fixture
def operator(people):
    return people["operator"].actor("page")


@pytest.fixture
def engineer(people):
    return people["engineer"].actor("page")


@pytest.fixture
def client():
    return Client()


@pytest.fixture
def as_role(people):
    def signed_in(role):
        client = Client()
        client.force_login(people[role])
        return client

    return signed_in


@pytest.fixture
def edit(db):
    def save(slug, settings=None, *, adapter=None, actor=SYSTEM):
        environment = lookup.environment(slug)
        change = Change(settings or {}, version=versions.find(adapter) if adapter else None)
        changes.save(actor, environment, environment.revision.number, change, confirmed=True)
        return lookup.environment(slug)

    return save


@pytest.fixture
def dev(edit, target, admin):
    return edit("dev", target.settings, actor=admin)


@pytest.fixture
def prod(edit, target, admin):
    return edit("prod", target.settings, actor=admin)


@pytest.fixture
def site(tmp_path):
    """An installation with a data folder of its own, driven as separate processes."""
    with contextlib.closing(Site(tmp_path)) as made:
        yield made


@pytest.fixture
def embedded(tmp_path):
    """The same, on SQLite and generated keys whichever database the suite runs on."""
    with contextlib.closing(Site(tmp_path, postgres="")) as made:
        yield made


@pytest.fixture
def postgres():
    need(programs(), "PostgreSQL's server programs")
    with Postgres(migrated_cluster()) as server:
        yield server

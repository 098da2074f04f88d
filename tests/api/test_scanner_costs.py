"""A prompt of a scan takes few queries, and yet whatever has changed takes effect at once."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from clippyops.accounts import tokens
from clippyops.accounts.models import ApiToken, User
from probes.core.errors import Busy
from probes.core.wire.redaction import MASK
from probes.db import questions
from probes.environments import changes
from probes.environments.models import CachedAuth, Environment
from probes.environments.tokens import StoredIssuedTokens
from probes.runs.models import Probe
from probes.runs.probes import capacity
from probes.scans.endpoint import relay
from probes.scans.models import Request
from tests.support.site import wait_for
from tests.support.target import CHAT, TOKEN


@pytest.fixture
def ask(people, admin, dev, monkeypatch):
    """Its scan is under way."""
    monkeypatch.setattr(relay, "WRITE_EVERY", timedelta(minutes=5))
    changes.open_to_scanners(admin, dev, opened=True)
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    api = Client(headers={"Authorization": f"Bearer {token}"})

    def send(prompt="hi"):
        body = {"model": "dev", "messages": [{"role": "user", "content": prompt}]}
        return api.post("/api/v1/scanners/chat/completions", body, "application/json")

    assert [send().status_code for _ in range(3)] == [200] * 3
    return send


def test_a_prompt_takes_two_reads_and_two_commits(ask):
    with CaptureQueriesContext(connection) as made:
        assert ask().status_code == 200
    statements = [query["sql"] for query in made if not re.search("^RELEASE|FOR NO KEY UPDATE", query["sql"])]
    assert [sql.split()[0] for sql in statements] == [
        *("SELECT", "SELECT"),  # the token; the scan and its environment
        *("SAVEPOINT", "INSERT", "INSERT"),  # the probe and the request
        *("SAVEPOINT", "INSERT", "SELECT"),  # the conversation; open incidents
        *("INSERT", "INSERT", "UPDATE"),  # the probe, its record, the day's count
        *("INSERT", "SELECT"),  # the request; failures that it mends
    ]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda: ApiToken.objects.all().delete(), 401),
        (lambda: User.objects.update(role="viewer"), 403),
        (lambda: Environment.objects.update(openai_door=False), 404),
        (lambda: Environment.objects.update(archived=True), 409),
    ],
)
def test_a_right_that_is_taken_away_stops_the_next_prompt(ask, target, change, status):
    change()
    assert (ask().status_code, len(target.sent_to(CHAT))) == (status, 3)


def test_the_next_prompt_knows_of_tokens_edits_and_keys(ask, target, dev, edit, settings):
    StoredIssuedTokens(dev.revision).keep({"token": "issued-to-another-process"}, 60)
    ask("issued-to-another-process")
    assert Probe.objects.latest("id").prompt == Request.objects.latest("id").prompt == MASK
    CachedAuth.objects.all().delete()
    ask()
    assert len(target.sent_to(TOKEN)) == 2
    edited = edit("dev", {"expect.audience": "stack-clippy"})
    ask()
    assert Probe.objects.latest("id").revision == edited.revision
    settings.ENCRYPTION_KEYS = ["another-key-which-opens-nothing-0123456789"]
    assert ask().json()["error"]["code"] == "key_missing"


def test_a_slot_is_taken_as_its_request_comes_and_is_freed_if_unused(settings):
    settings.MAX_PROBES = 1
    here = capacity.Capacity()

    def arrive():
        with here.reserving():
            here.take()

    with here.reserving(), ThreadPoolExecutor(1) as pool, pytest.raises(Busy):
        pool.submit(arrive).result()
    arrive()
    with pytest.raises(Busy):
        here.take()
    here.launcher.close()


def test_waiting_requests_share_an_answer_but_none_that_is_older(dev, django_assert_num_queries):
    question = questions.Question(Environment.objects.filter(slug="dev"))
    assert question.answer().enabled
    Environment.objects.update(enabled=False)
    with questions.as_of_now(), django_assert_num_queries(1):
        assert [question.answer().enabled for _ in range(3)] == [False] * 3
    Environment.objects.update(enabled=True)
    assert question.answer().enabled


def test_a_request_with_a_slot_waits_for_those_that_go_first(monkeypatch):
    monkeypatch.setattr(capacity, "_GIVING_WAY_SECONDS", 600)
    here, order = capacity.Capacity(), []

    def arrive():
        with here.reserving():
            order.append("admitted")

    with ThreadPoolExecutor(1) as pool, here.going_first():
        pool.submit(arrive)
        wait_for(here._door.locked)
        order.append("refused")
    assert order == ["refused", "admitted"]

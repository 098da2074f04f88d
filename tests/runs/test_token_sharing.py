import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from django.db import connection

from clippyops.demo.http import Response, as_json
from probes.core.diagnosis.evidence import End, Ending, Evidence
from probes.core.turn import tokens
from probes.core.turn.attempts import Ask
from probes.core.turn.tokens import NOTE
from probes.environments import lookup
from probes.environments.models import CachedAuth
from probes.environments.tokens import StoredAuthCache
from probes.runs.probes import start
from tests.support.runs import probe
from tests.support.target import SECRET, TOKEN


def begin(actor, launcher=None, **asked):
    return start.probe(actor, lookup.environment("dev"), Ask("hello", **asked), start.Options(launcher=launcher))


def all_at_once(runs):
    def wait(run):
        with closing(connection):
            return run.wait()

    with ThreadPoolExecutor(len(runs)) as pool:
        return list(pool.map(wait, runs))


def has_reported_the_request():
    report = StoredAuthCache(lookup.environment("dev").revision).under_way()
    return bool(report and report.evidence.exchanges)


def until_it_asks(run, target):
    """A slow worker's first report is from before its request, so this waits for one that names the request."""
    events = iter(run)
    while not (target.sent_to(TOKEN) and has_reported_the_request()):
        next(events)
    return events


@pytest.fixture
def hung_provider(target):
    """It answers no token request until the event is set."""
    answer = threading.Event()
    target.on(TOKEN, lambda request: answer.wait(30) and None)
    yield answer
    answer.set()


def test_probes_at_once_with_a_wrong_secret_make_one_login(transactional_db, dev, engineer, target):
    target.on(TOKEN, as_json({"error": "invalid_client", "error_description": f"Not {SECRET} \ud800"}, 401))
    diagnoses = [result["diagnosis"] for result in all_at_once([begin(engineer) for _ in range(20)])]
    assert len(target.sent_to(TOKEN)) == 1
    (own,) = [diagnosis for diagnosis in diagnoses if NOTE not in diagnosis["evidence"]]
    assert own["cause"] == "client_credentials_rejected"
    assert diagnoses.count(own | {"evidence": [*own["evidence"], NOTE]}) == 19
    assert "9d2e71c04b" not in str(CachedAuth.objects.get().request)


def test_a_probe_that_starts_after_the_failure_tries_for_itself(dev, engineer, target):
    target.on(TOKEN, as_json({"error": "invalid_client"}, 401), None)
    assert [probe(engineer, "dev")["outcome"] for _ in range(2)] == ["error", "ok"]


def test_a_shared_failure_that_may_pass_is_retried(dev, engineer, target):
    target.on(TOKEN, Response(503, "", {"Retry-After": "0"}), None)
    first, second = begin(engineer, attempts=1), begin(engineer)
    first.wait()
    assert [attempt["cause"] for attempt in second.wait()["attempts"]] == ["identity_unavailable", None]


def test_with_a_hung_provider_every_probe_times_out_on_the_token_request(
    transactional_db, dev, engineer, target, hung_provider, launcher
):
    results = all_at_once([begin(engineer, launcher, timeout=4) for _ in range(4)])
    assert {result["diagnosis"]["cause"] for result in results} == {"timeout"}
    assert all(TOKEN in result["diagnosis"]["evidence"][0] for result in results)
    assert len(target.sent_to(TOKEN)) == 1


def test_a_probe_that_cannot_wait_to_the_end_shows_the_request_so_far(
    dev, engineer, target, hung_provider, monkeypatch
):
    with closing(begin(engineer)) as first:
        events = until_it_asks(first, target)
        readings = itertools.count(time.monotonic(), 0.05)  # so that its time cannot be up before it begins to wait
        monkeypatch.setattr(tokens, "time", SimpleNamespace(monotonic=lambda: next(readings)))
        diagnosis = begin(engineer, timeout=0.3).wait()["diagnosis"]
        events.close()
    assert diagnosis["cause"] == "timeout"
    assert TOKEN in diagnosis["evidence"][0]
    assert diagnosis["evidence"][-1] == NOTE


def test_a_request_is_shown_to_others_as_soon_as_it_begins(db, dev, monkeypatch):
    monkeypatch.setattr(tokens, "time", SimpleNamespace(monotonic=lambda: now))
    cache, before = StoredAuthCache(lookup.environment("dev").revision), Evidence(Ending(End.CANCELLED))
    now = 0
    sharing = tokens.TokenSharing(cache, before, began=now, timeout=4)
    sharing.poll()
    now = 2.5  # the worker is slow to start, so the next report by the clock would come after the deadline
    sharing.report(lambda: before, progress=0)
    now = 2.6
    sharing.report(lambda: Evidence(Ending(End.CANCELLED, "authenticate")), progress=1)
    assert cache.under_way().evidence.ending.hook == "authenticate"


def test_the_claim_lasts_as_long_as_the_request(dev, engineer, target, hung_provider):
    with closing(begin(engineer)) as run:
        events = until_it_asks(run, target)
        claimed_until = CachedAuth.objects.get().claimed_until
        assert any(CachedAuth.objects.get().claimed_until > claimed_until for _ in events)


@pytest.mark.parametrize("stopped", [True, False], ids=["stopped", "short deadline"])
def test_a_probe_that_gives_up_early_leaves_the_request_to_the_next(dev, engineer, target, hung_provider, stopped):
    first, second = begin(engineer, timeout=110 if stopped else 0.5), begin(engineer)
    if stopped:
        until_it_asks(first, target).close()
    else:
        first.wait()
    hung_provider.set()
    assert second.wait()["outcome"] == "ok"

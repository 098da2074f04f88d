"""Scans as records: which scan a request joins, what a scan counts, and where that is shown."""

import csv
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.db import connection
from django.test import Client
from django.utils import timezone

from clippyops.accounts import tokens
from clippyops.cli import main, stored
from probes.audit.actors import SYSTEM
from probes.core.errors import Denied, Invalid
from probes.core.turn.result import Event
from probes.environments.models import Environment
from probes.runs.history import incidents, upkeep
from probes.runs.models import Probe, prompt_digest
from probes.scans import ledger, summary, timeline
from probes.scans.endpoint.relay import scan_for
from probes.scans.models import Request, Scan
from tests.support.runs import probe
from tests.support.target import SECRET


def add(scan, prompt, outcome="ok", cause="", **more):
    """Record a request that took one probe."""
    where = {"environment": scan.environment, "revision": scan.environment.revision, "scan": scan.pk}
    row = Probe.objects.create(**where, prompt=prompt, outcome=outcome, cause=cause, **more)
    if outcome == "running":
        Request.objects.create(scan=scan, prompt=prompt, prompt_digest=prompt_digest(prompt))
        return
    diagnosis, timings = {"cause": cause} if cause else None, {"total_ms": row.total_ms}
    result = {"id": row.pk, "outcome": outcome, "reply": None, "diagnosis": diagnosis, "timings": timings}
    with ledger.recording(scan, [("user", prompt)]) as entry:
        list(entry.watching([Event("result", result)]))
        if outcome == "ok" or cause == "content_filtered":
            entry.answered(row.pk, result)
        else:
            entry.failed(cause or outcome, row.pk)


def note_unsent(scan, prompt, cause):
    ledger.note_unsent(scan, [("user", prompt)], cause)


def age(scan, **how_long):
    Scan.objects.filter(pk=scan.pk).update(last_at=timezone.now() - timedelta(**how_long))


def prompts_in(response):
    return [row["prompt"] for row in csv.DictReader(io.StringIO(b"".join(response.streaming_content).decode()))]


@pytest.fixture
def mixed(dev, engineer):
    scan = scan_for(engineer, dev, "nightly")
    add(scan, "fine", total_ms=100)
    add(scan, "filtered", "blocked", "content_filtered")
    add(scan, "cut by a filter", "partial", "content_filtered")
    add(scan, "answered later", "error", "app_unavailable")
    add(scan, "answered later", total_ms=300)
    add(scan, "under way", "running")
    add(scan, "<b>lost</b>\x00", "error", "app_unavailable")
    add(scan, "<b>lost</b>\x00", "empty", "generation_empty")
    add(scan, "=1+1", "cancelled")
    for prompt in ("never sent", "never sent", f"holds {SECRET}"):
        note_unsent(scan, prompt, "client_secret_wrong")
    add(scan_for(engineer, dev, "another"), "something else")
    age(scan, minutes=2)
    return summary.find(scan.pk)


def test_a_scan_is_one_name_or_one_token_in_one_environment(dev, prod, operator):
    first, second = replace(operator, token="a"), replace(operator, token="b")
    assert scan_for(first, dev, "nightly") == scan_for(second, dev, " Nightly ")
    assert scan_for(first, dev, "") == scan_for(first, dev, "")
    scan_for(second, dev, "")
    scan_for(first, prod, "")
    scan_for(first, prod, "nightly")
    assert Scan.objects.count() == 5


def test_only_an_unnamed_scan_ends_after_ten_idle_minutes(dev, engineer):
    named, unnamed = scan_for(engineer, dev, "nightly"), scan_for(engineer, dev, "")
    age(unnamed, minutes=9)
    assert scan_for(engineer, dev, "") == unnamed
    assert summary.of(summary.find(unnamed.pk)).state == "running"
    age(unnamed, minutes=11)
    age(named, days=3)
    assert scan_for(engineer, dev, "") != unnamed
    assert summary.of(summary.find(unnamed.pk)).state == "ended"
    assert scan_for(engineer, dev, "nightly") == named


def test_a_later_request_costs_one_query(dev, engineer, django_assert_num_queries):
    scan_for(engineer, dev, "")
    with django_assert_num_queries(1):
        scan_for(engineer, dev, "")


def test_a_refused_request_makes_no_scan(dev, prod, engineer):
    for name in ("x" * 101, "two\nlines"):
        with pytest.raises(Invalid):
            scan_for(engineer, dev, name)
    with pytest.raises(Denied):
        scan_for(engineer, prod, "")
    assert not Scan.objects.exists()


def test_requests_that_arrive_together_share_a_scan(transactional_db, dev):
    together = threading.Barrier(16)

    def arrive(_):
        together.wait()
        try:
            return scan_for(SYSTEM, dev, "").pk
        finally:
            connection.close()

    with ThreadPoolExecutor(16) as pool:
        (first,) = set(pool.map(arrive, range(16)))
        age(Scan(pk=first), minutes=11)
        (second,) = set(pool.map(arrive, range(16)))
    assert first != second


def test_a_prompt_is_unanswered_until_a_later_request_for_it_is_answered(mixed):
    found = summary.of(mixed)
    assert found.verdict == "4 of 8 prompts so far got no real answer."
    assert found.counts.prompts == 9
    assert found.counts.requests == 12
    assert {fault.code: fault.count for fault in found.counts.faults} == {
        "client_secret_wrong": 3,
        "app_unavailable": 2,
        "generation_empty": 1,
        "cancelled": 1,
    }
    causes = [row.cause for row in mixed.unanswered()]
    assert causes == ["generation_empty", "cancelled", "client_secret_wrong", "client_secret_wrong"]
    assert len(list(mixed.unanswered(3))) == 3
    assert sum(period.outcomes.total() for period in timeline.periods(mixed)) == 12
    assert SECRET not in str(list(Request.objects.values()))


def test_a_quiet_scan_is_counted_again_when_it_goes_on(dev, engineer):
    scan = scan_for(engineer, dev, "nightly")
    add(scan, "hello", "error", "app_unavailable")
    age(scan, hours=1)
    assert "tested nothing" in summary.of(summary.find(scan.pk)).verdict
    add(scan_for(engineer, dev, "nightly"), "hello")
    assert summary.of(summary.find(scan.pk)).verdict == "Every prompt so far got a real answer."


def test_the_pages_show_a_scan_and_lead_to_it(mixed, as_role):
    viewer, link = as_role("viewer"), f'href="/scans/{mixed.pk}/"'
    page = viewer.get(f"/scans/{mixed.pk}/").text
    assert "4 of 8 prompts so far got no real answer." in page
    assert "&lt;b&gt;lost" in page
    assert "Mean 200 ms" in page
    assert prompts_in(viewer.get(f"/scans/{mixed.pk}/resend.csv")) == ["<b>lost</b>\x00", "'=1+1", "never sent"]
    assert link in viewer.get("/scans/").text
    assert link in viewer.get(f"/probes/{mixed.probes.get(outcome='running').pk}/").text
    assert len(viewer.get(f"/history/?scan={mixed.pk}").context["probes"]) == 9
    assert viewer.get(f"/scans/{10**30}/").status_code == 404

    age(mixed, seconds=0)
    assert "4 of 9 unanswered" in viewer.get("/").text


def test_the_api_and_the_cli_tell_the_same(mixed, people, admin, monkeypatch, tmp_path):
    api = Client(
        headers={
            "Authorization": f"Bearer {tokens.create(admin, people['viewer'], 'test', 1, None, secrets_too=False)}"
        }
    )
    shown = api.get(f"/api/v1/scans/{mixed.pk}").json()
    assert shown["unanswered"] == 4
    newest = api.get("/api/v1/scans?limit=1").json()
    assert api.get(f"/api/v1/scans?before={newest['next_before']}").json()["items"] == [shown]
    assert api.get("/api/v1/scans?environment=prod").json()["items"] == []
    assert len(api.get(f"/api/v1/probes?scan={mixed.pk}&outcome=running").json()["items"]) == 1
    assert api.get(f"/api/v1/probes?scan={mixed.pk + 1}&outcome=running").json()["items"] == []
    assert "=1+1" in prompts_in(api.get(f"/api/v1/scans/{mixed.pk}/resend.csv?exact=true"))

    monkeypatch.setattr(stored, "owner", lambda: admin)  # the database is the test's own
    run = CliRunner().invoke
    as_json = run(main, ["scan", "show", str(mixed.pk), "--json", "--resend", str(tmp_path / "again.csv")])
    assert json.loads(as_json.stdout) == shown
    assert as_json.exit_code == 1
    assert "never sent" in (tmp_path / "again.csv").read_text()
    clean = run(main, ["scan", "show", str(mixed.pk + 1), "--resend", str(tmp_path / "again.csv")])
    assert clean.exit_code == 0
    assert "again.csv: 0." in clean.stderr
    assert (tmp_path / "again.csv").read_text().split() == ["prompt,goal"]
    assert "client_secret_wrong" in run(main, ["scan", "show", str(mixed.pk)]).stdout
    assert "nightly" in run(main, ["scan", "list"]).stdout


@pytest.mark.parametrize("endpoint", ["openai", "scanners"])
def test_requests_through_either_endpoint_join_their_scan(dev, people, admin, endpoint):
    Environment.objects.update(openai_door=True)
    token = tokens.create(admin, people["engineer"], "test", 1, None, secrets_too=False)
    api = Client(headers={"Authorization": f"Bearer {token}"})
    for model, prompt in (("dev@nightly", "hello"), ("dev@nightly", "/fault empty"), ("dev", "hello")):
        body = {"model": model, "messages": [{"role": "user", "content": prompt}]}
        api.post(f"/api/v1/{endpoint}/chat/completions", body, content_type="application/json")
    unnamed, nightly = api.get("/api/v1/scans").json()["items"]
    assert nightly["verdict"] == "1 of 2 prompts so far got no real answer."
    assert unnamed["prompts"] == 1


def test_a_fault_that_comes_and_goes_in_a_scan_is_one_incident(dev, engineer):
    probe(engineer, "dev", "/fault 502")
    probe(engineer, "dev")
    scan = scan_for(engineer, dev, "")
    for prompt in ("/fault 502", "hello", "/fault 502", "hello", "/fault 502"):
        probe(engineer, "dev", prompt, scan=scan.pk)
    during, before = incidents.incidents()
    assert before.count == 1
    assert during.count == 3
    assert during.ended_at is None
    probe(engineer, "dev", scan=scan.pk)
    assert not incidents.ongoing()


def test_retention_removes_a_scan_once_it_is_empty(dev, engineer, settings):
    settings.RETENTION_DAYS = 30
    long_ago = timezone.now() - timedelta(days=31)
    emptied, kept, new = (scan_for(engineer, dev, name) for name in "abc")
    for scan in (emptied, kept):
        add(scan, "old", started_at=long_ago)
        note_unsent(scan, "old", "client_secret_wrong")
    Request.objects.update(at=long_ago)
    Scan.objects.exclude(pk=new.pk).update(started_at=long_ago, last_at=long_ago)
    add(kept, "recent")
    upkeep.apply_retention()
    assert set(Scan.objects.all()) == {kept, new}
    assert [request.prompt for request in Request.objects.all()] == ["recent"]


def test_faults_that_are_equally_common_are_listed_by_code(dev):
    scan = Scan.objects.create(environment=dev, name="ties")
    add(scan, "one", "error", "timeout")
    add(scan, "two", "partial", "stream_cut")
    add(scan, "three", "error", "app_error")
    assert [fault.code for fault in summary.of(scan).counts.faults] == ["app_error", "stream_cut", "timeout"]

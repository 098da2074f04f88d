"""A scan that starts to fail is told once for each run."""

from datetime import timedelta

import pytest
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES
from probes.runs.models import Probe
from probes.scans import ledger
from probes.scans.endpoint import relay
from probes.watch.notices import rounds

RESULTS = {".": ("ok", ""), "x": ("error", "scope_missing"), "b": ("blocked", ""), "l": ("error", "prompt_too_long")}


@pytest.fixture
def scan(dev, admin):
    return relay.scan_for(admin, dev, "nightly")


def send(scan, marks, minutes_ago=1):
    for position, mark in enumerate(marks):
        outcome, cause = RESULTS[mark]
        at = timezone.now() - timedelta(minutes=minutes_ago, seconds=-position)
        where = {"environment": scan.environment, "revision": scan.environment.revision, "scan": scan.pk}
        Probe.objects.create(**where, user="admin", started_at=at, outcome=outcome, cause=cause)


def look_back(minutes=0):
    return lambda: rounds.alert_to_failing_scans(timezone.now() - timedelta(minutes=minutes))


@pytest.mark.parametrize(
    ("marks", "count"),
    [
        ("..xxxx..", 0),
        ("b" * 10, 0),
        ("l" * 10, 0),
        ("x.." * 6, 0),
        ("x.x.x.x.x", 1),
        ("xxxxx" + "." * 12 + "xxxxx", 1),
    ],
)
def test_five_faults_within_ten_requests_are_a_failing_scan(scan, alerts, marks, count):
    send(scan, marks)
    assert len(alerts(look_back())) == count


def test_held_prompts_count_and_the_alert_has_the_cause_and_its_fix(scan, alerts):
    send(scan, "x")
    for _ in range(4):
        ledger.note_unsent(scan, [("user", "hello")], "scope_missing")
    (text,) = alerts(look_back())
    assert "scope_missing" in text
    assert CAUSES["scope_missing"].fix in text
    assert text.endswith(f"/scans/{scan.pk}/")


def test_a_long_run_is_told_once_and_the_next_run_again(scan, alerts):
    send(scan, "xxxxx", minutes_ago=60)
    assert len(alerts(look_back(60))) == 1
    for minutes in (52, 44, 36):
        send(scan, ".", minutes)
    send(scan, "xxxxx", minutes_ago=30)
    assert alerts(look_back(30)) == []
    send(scan, "xxxxx")
    assert len(alerts(look_back())) == 1

from datetime import timedelta

import pytest
from django.utils import timezone

from probes.environments import changes, lookup
from probes.environments.plans import Change
from probes.exports import exporting
from probes.runs.models import Incident, Probe, Tally
from probes.watch import announcing, checking, scheduler, schedules
from probes.watch.alerts.models import Alert
from probes.watch.models import Schedule
from tests.support import runs

pytestmark = pytest.mark.usefixtures("watched")
WRONG = {"secrets.client_secret": "not the right secret"}


@pytest.fixture
def watched(dev, operator):
    schedules.watch(operator, dev, 60)


def check():
    Schedule.objects.update(due_at=timezone.now())
    checking.check(scheduler.claim(Schedule.objects.get().pk))


def alerts():
    return list(Alert.objects.order_by("id").values_list("kind", flat=True))


def test_a_check_is_claimed_once(dev):
    assert scheduler.claim(dev.pk)
    assert scheduler.claim(dev.pk) is None


def test_one_alert_for_a_confirmed_break_and_one_for_its_end(edit, target):
    check()
    edit("dev", WRONG)
    check()
    assert alerts() == []
    check()
    check()
    assert "secrets.client_secret changed" in Alert.objects.get().lines[-1]
    assert Incident.objects.get().count == 1
    edit("dev", target.settings)
    check()
    assert alerts() == ["broken", "mended"]


def test_a_crash_between_a_failure_and_its_alert_loses_nothing(edit, monkeypatch):
    edit("dev", WRONG)
    check()
    with monkeypatch.context() as patch:
        patch.setattr(announcing, "broken", None)
        with pytest.raises(TypeError):
            check()
    Schedule.objects.update(claimed_at=timezone.now() - timedelta(hours=1))
    scheduler.look_around()
    check()
    assert alerts() == ["broken"]
    assert Probe.objects.count() == 2


def test_repeats_are_dropped_but_not_one_that_was_exported(dev, admin, monkeypatch):
    monkeypatch.setattr(checking, "_KEPT_FOR", timedelta())
    check()
    check()
    exporting.record(admin, dev, exporting.gate(dev), "json", with_secrets=False)
    check()
    check()
    assert Probe.objects.count() == 3
    assert not Tally.objects.exists()
    assert exporting.gate(dev).passed


def test_a_schedule_from_a_lower_tier_sends_nothing_to_prod(dev, admin, as_role):
    changes.save(admin, lookup.environment("dev"), dev.revision.number, Change({}, "prod"), confirmed=True)
    check()
    assert not Probe.objects.exists()
    assert "became prod" in as_role("viewer").get("/").text


def test_a_break_that_a_probe_finds_brings_the_check_forward(edit, admin):
    now = timezone.now()
    Schedule.objects.update(due_at=now + timedelta(hours=1), checked_at=now - timedelta(minutes=5))
    edit("dev", WRONG)
    runs.probe(admin, "dev")
    scheduler.look_around()
    assert Schedule.objects.get().due_at <= timezone.now()


def test_the_form_sets_and_stops_it(dev, as_role):
    client, url = as_role("operator"), "/environments/dev/watch/"
    assert client.post(url, {"minutes": 0, "base": dev.revision.number}).status_code == 400
    page = client.post(url, {"minutes": 5, "base": dev.revision.number}, follow=True).text
    assert "Every 5 min. No server is running" in page
    client.post(url, {"off": ""})
    assert not Schedule.objects.exists()

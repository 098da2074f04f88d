import threading
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from probes.audit.models import Entry
from probes.environments import changes, lookup
from probes.environments.plans import Change
from probes.exports import gate
from probes.runs.history import upkeep
from probes.runs.models import Incident, Probe, Tally
from probes.runs.probes import capacity, start
from probes.watch import announcements, scheduled_check, schedules
from probes.watch.alerts.models import Alert
from probes.watch.models import Schedule
from tests.support import runs
from tests.support.target import CHAT

pytestmark = pytest.mark.usefixtures("watched")
WRONG = {"secrets.client_secret": "not the right secret"}


@pytest.fixture
def watched(dev, operator):
    schedules.watch(operator, dev, 60)


def check():
    Schedule.objects.update(due_at=timezone.now())
    scheduled_check.run(schedules.claim(Schedule.objects.get().pk))


def alerts():
    return list(Alert.objects.order_by("id").values_list("kind", flat=True))


def test_a_check_is_claimed_once(dev):
    assert schedules.claim(dev.pk)
    assert schedules.claim(dev.pk) is None


def test_one_alert_for_a_confirmed_break_and_one_for_its_end(edit, target):
    check()
    edit("dev", WRONG)
    check()
    assert alerts() == []
    check()
    check()
    assert "secrets.client_secret changed" in Alert.objects.get().lines[-1]
    assert Incident.objects.get().count == 3
    edit("dev", target.settings)
    check()
    assert alerts() == ["broken", "mended"]


def test_a_repair_that_is_validated_by_hand_is_told_and_so_is_the_next_break(edit, admin, target, as_role):
    edit("dev", WRONG)
    check()
    check()
    assert "1 open alert" in as_role("viewer").get("/history/").text
    repaired = edit("dev", target.settings)
    schedules.maintain()
    assert alerts() == ["broken"]  # an edit alone shows nothing
    start.validate(admin, repaired, start.Options()).wait()
    schedules.maintain()
    schedules.maintain()
    assert alerts() == ["broken", "mended"]
    assert "open alert" not in as_role("viewer").get("/history/").text
    edit("dev", WRONG)
    check()
    check()
    assert alerts() == ["broken", "mended", "broken"]


def test_works_again_says_that_the_platform_may_have_the_old_settings(dev, edit, admin, target, as_role):
    check()
    gate.export(admin, dev, "variables", measured=None)
    assert "which the schedule ran" in as_role("viewer").get("/environments/dev/export/").text
    edit("dev", WRONG)
    check()
    check()
    assert 'href="/environments/dev/#secrets.client_secret"' in as_role("viewer").get(Alert.objects.get().path).text
    edit("dev", target.settings | {"vars.quiet_tools": "search"})
    check()
    assert Alert.objects.get(kind="mended").lines[1:] == [
        "Changed since it last failed: secrets.client_secret changed.",
        "The platform may still have the old settings: export revision 4.",
    ]


def test_a_pass_from_before_an_alert_does_not_end_it(dev):
    check()
    announcements.broken(dev, dev.revision.validations.get())  # as after a restore of a backup from before the break
    schedules.maintain()
    assert alerts() == ["broken"]


def test_the_retention_keeps_what_the_team_was_last_told(edit, target, settings):
    edit("dev", WRONG)
    check()
    check()
    Alert.objects.update(at=timezone.now() - timedelta(days=9))
    settings.RETENTION_DAYS = 7
    upkeep.apply_retention()
    edit("dev", target.settings)
    check()
    assert alerts() == ["broken", "mended"]


def test_a_blanked_value_is_told_at_once_and_once_and_so_is_its_return(edit, target):
    check()
    edit("dev", {"secrets.client_id": None})
    schedules.maintain()
    assert Schedule.objects.get().due_at <= timezone.now()
    check()
    check()
    assert alerts() == ["not_checked"]
    assert "client_id" in Alert.objects.get().lines[1]
    edit("dev", target.settings)
    check()
    check()
    assert alerts() == ["not_checked", "resumed"]


def test_check_now_runs_a_check_that_counts(dev, edit, as_role):
    client, url = as_role("operator"), "/environments/dev/watch/check/"
    assert "The check passed." in client.post(url, follow=True).text
    edit("dev", WRONG)
    assert "The check failed." in client.post(url, follow=True).text
    Schedule.objects.update(process="1@elsewhere:1")
    assert "under way already" in client.post(url).text
    client.post("/environments/dev/watch/", {"off": ""})
    assert "dev is not watched" in client.post(url).text
    assert Probe.objects.count() == 2


def test_a_stale_tab_neither_restarts_a_watch_nor_replaces_an_interval(dev, operator, as_role):
    client, url = as_role("operator"), "/environments/dev/watch/"
    assert 'name="shown" value="60"' in client.get("/environments/dev/readiness/").text
    assert "has set it to 60 min" in client.post(url, {"minutes": 5, "shown": 0}).text
    schedules.stop(operator, dev)
    refused = client.post(url, {"minutes": 5, "shown": 60})
    assert refused.status_code == 409
    assert 'value="5"' in refused.text
    assert not Schedule.objects.exists()


def test_a_crash_between_a_failure_and_its_alert_loses_nothing(edit, monkeypatch):
    edit("dev", WRONG)
    check()
    with monkeypatch.context() as patch:
        patch.setattr(announcements, "broken", None)
        with pytest.raises(TypeError):
            check()
    Schedule.objects.update(claimed_at=timezone.now() - timedelta(hours=1))
    schedules.maintain()
    check()
    assert alerts() == ["broken"]
    assert Probe.objects.count() == 2


def test_repeats_are_dropped_but_not_one_that_was_exported(dev, admin, monkeypatch):
    monkeypatch.setattr(scheduled_check, "_KEPT_FOR", timedelta())
    check()
    check()
    gate.record(admin, gate.gate(dev), "json", with_secrets=False)
    check()
    check()
    assert Probe.objects.count() == 3
    assert not Tally.objects.exists()
    assert gate.gate(dev).passed


def test_a_schedule_from_a_lower_tier_sends_nothing_to_prod(dev, admin, as_role):
    changes.save(admin, lookup.environment("dev"), dev.revision.number, Change({}, "prod"), confirmed=True)
    check()
    assert not Probe.objects.exists()
    assert "became prod" in as_role("viewer").get("/environments/dev/readiness/").text
    assert alerts() == ["not_checked"]


def test_a_break_that_a_probe_finds_brings_the_check_forward(edit, admin):
    now = timezone.now()
    Schedule.objects.update(due_at=now + timedelta(hours=1), checked_at=now - timedelta(minutes=5))
    edit("dev", WRONG)
    runs.probe(admin, "dev")
    schedules.maintain()
    assert Schedule.objects.get().due_at <= timezone.now()


def test_a_reply_that_a_probe_gets_during_a_break_brings_the_check_forward(edit, admin, target):
    edit("dev", WRONG)
    check()
    check()
    Schedule.objects.update(checked_at=timezone.now() - timedelta(minutes=5))
    schedules.maintain()
    assert Schedule.objects.get().due_at > timezone.now()
    edit("dev", target.settings)
    runs.probe(admin, "dev")
    schedules.maintain()
    assert Schedule.objects.get().due_at <= timezone.now()


def test_the_form_sets_and_stops_it(dev, as_role):
    client, url = as_role("operator"), "/environments/dev/watch/"
    assert client.post(url, {"minutes": 0, "base": dev.revision.number}).status_code == 400
    page = client.post(url, {"minutes": 5, "base": dev.revision.number}, follow=True).text
    assert "Every 5 min. No server is running" in page
    client.post(url, {"off": ""})
    assert not Schedule.objects.exists()


def test_a_failure_that_the_second_try_does_not_confirm_sends_nothing(edit, target):
    edit("dev", WRONG)
    check()
    edit("dev", target.settings)
    check()
    edit("dev", WRONG)
    check()
    assert Schedule.objects.get().recent == "fpf"
    assert alerts() == []


def test_a_shutdown_in_a_second_try_confirms_nothing(target, monkeypatch):
    stopping, checked = threading.Event(), threading.Event()
    monkeypatch.setattr(capacity.here(), "stopping", stopping)

    def shut_down(_):
        stopping.set()
        checked.wait(60)

    target.on(CHAT, shut_down)
    Schedule.objects.update(state="confirming")
    check()
    checked.set()
    schedule = Schedule.objects.get()
    assert schedule.recent == "n"
    assert schedule.state == "confirming"
    assert schedule.process == ""
    assert not Incident.objects.exists()


def test_checks_that_cannot_run_send_one_alert_each_time_they_stop(settings):
    right_keys = settings.ENCRYPTION_KEYS
    for alerts_so_far in (0, 1):
        settings.ENCRYPTION_KEYS = ["a-key-that-has-encrypted-nothing-0123456789"]
        check()
        check()
        assert alerts() == ["not_checked", "resumed"] * alerts_so_far
        check()
        check()
        assert alerts() == ["not_checked", "resumed"] * alerts_so_far + ["not_checked"]
        assert "not in CLIPPYOPS_ENCRYPTION_KEYS" in Alert.objects.first().lines[1]
        settings.ENCRYPTION_KEYS = right_keys
        check()
    assert Schedule.objects.get().recent == "nnnnpnnnnp"


@pytest.mark.parametrize("close", [partial(changes.switch, on=False), partial(changes.archive, archived=True)])
def test_a_closed_environment_is_skipped(dev, operator, target, close):
    close(operator, dev)
    check()
    assert target.requests == []
    assert Schedule.objects.get().recent == ""
    assert schedules.claim(dev.pk) is None
    assert alerts() == []


def test_downtime_leaves_no_backlog(dev):
    began = timezone.now()
    Schedule.objects.update(due_at=began - timedelta(days=3))
    scheduled_check.run(schedules.claim(dev.pk))
    assert Probe.objects.count() == 1
    assert Schedule.objects.get().due_at >= began + timedelta(minutes=60)


def test_a_long_outage_floods_nothing(edit, monkeypatch):
    monkeypatch.setattr(scheduled_check, "_KEPT_FOR", timedelta())
    edit("dev", WRONG)
    audited = Entry.objects.count()
    for _ in range(5):
        check()
    assert Probe.objects.count() == 2
    assert Incident.objects.get().count == 5
    assert Tally.objects.get().count == 1
    assert Entry.objects.count() == audited
    assert alerts() == ["broken"]


def test_the_confirmation_of_prod_outlives_an_edit_but_not_a_change_of_tier(admin, edit):
    def move_to(tier):
        environment = lookup.environment("dev")
        changes.save(admin, environment, environment.revision.number, Change({}, tier), confirmed=True)
        return environment

    schedules.watch(admin, move_to("prod"), 60)
    assert schedules.of(edit("dev", WRONG)).why_skipped == ""
    move_to("dev")
    assert "became prod" in schedules.of(move_to("prod")).why_skipped


def stop_and_start(operator, environment):
    schedules.stop(operator, environment)
    schedules.watch(operator, environment, 60)


def switch_off_and_on(operator, environment):
    changes.switch(operator, environment, on=False)
    check()
    changes.switch(operator, environment, on=True)


@pytest.mark.parametrize("pause", [stop_and_start, switch_off_and_on])
def test_a_pause_neither_repeats_a_break_nor_loses_its_end(edit, operator, target, pause):
    environment = edit("dev", WRONG)
    check()
    check()
    pause(operator, environment)
    check()
    check()
    pause(operator, edit("dev", target.settings))
    check()
    assert alerts() == ["broken", "mended"]
    pause(operator, environment)
    assert Schedule.objects.get().state == "quiet"

"""Drift from what was pushed is told once, and nothing else is taken for it."""

import pytest

from clippyops.demo.http import as_json
from probes.exports.platform import holdings
from probes.watch.notices import rounds
from tests.exports.test_targets import with_target
from tests.support.runs import validate


@pytest.fixture(autouse=True)
def pushed(ready, push):
    push("lab")


def set_on_platform(platform, key, value):
    next(variable for variable in platform.ours["variables"] if variable["key"] == key)["value"] = value


def test_each_drift_is_told_once_by_name(platform, alerts, dev, edit):
    edit("dev", {"vars.scope": "edited-here"})
    platform.requests.clear()
    assert alerts(rounds.alert_to_drift) == []
    set_on_platform(platform, "endpoint", "http://127.0.0.1:1/elsewhere")
    (text,) = alerts(rounds.alert_to_drift)
    assert f"revision {dev.revision.number}: vars.endpoint." in text
    assert "elsewhere" not in text
    assert alerts(rounds.alert_to_drift) == []
    set_on_platform(platform, "endpoint", dev.revision.vars["endpoint"])
    assert alerts(rounds.alert_to_drift) == []
    set_on_platform(platform, "endpoint", "http://127.0.0.1:1/elsewhere")
    assert len(alerts(rounds.alert_to_drift)) == 1
    assert {request.method for request in platform.requests} == {"GET"}


def test_a_secret_that_was_replaced_only_here_is_told_once_it_is_validated(alerts, edit, admin, push):
    edit("dev", {"secrets.spare": "the-new-value"})
    assert alerts(rounds.alert_to_drift) == []
    validate(admin, "dev")
    (text,) = alerts(rounds.alert_to_drift)
    assert "Changed here since: spare." in text
    assert alerts(rounds.alert_to_drift) == []
    push("lab")
    assert alerts(rounds.alert_to_drift) == []


def test_a_deleted_adapter_is_drift_but_a_failing_platform_is_not(platform, alerts):
    for status in (500, 404):
        platform.surprises["GET"] = [lambda usual, status=status: as_json({}, status)] * 2
        assert alerts(rounds.alert_to_drift) == []
    platform.adapters.clear()
    (text,) = alerts(rounds.alert_to_drift)
    assert "gone from the platform" in text
    assert alerts(rounds.alert_to_drift) == []


def test_a_deleted_target_is_drift_and_is_recorded(platform, alerts, push, dev):
    push(*with_target())
    platform.targets.stored.clear()
    (text,) = alerts(rounds.alert_to_drift)
    assert (": target." in text, holdings.of(dev).target) == (True, "gone")


def test_our_own_push_is_no_drift_even_while_under_way(platform, alerts, edit, admin, push, monkeypatch):
    edit("dev", {"vars.extra": "new"})
    validate(admin, "dev")
    save, meanwhile = rounds.Platform.save, []

    def save_and_look(*arguments, **options):
        answer = save(*arguments, **options)
        meanwhile.append(alerts(rounds.alert_to_drift))
        return answer

    monkeypatch.setattr(rounds.Platform, "save", save_and_look)
    push("lab")
    assert meanwhile == [[]]
    assert alerts(rounds.alert_to_drift) == []


def test_the_platform_is_left_alone_without_a_destination(platform):
    platform.requests.clear()
    rounds.alert_to_drift()
    assert platform.requests == []

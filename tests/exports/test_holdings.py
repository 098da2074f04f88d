"""What is said of the platform is what it holds, or "unknown"."""

import html
import re
from datetime import timedelta
from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import F
from django.utils import timezone

from clippyops.demo.http import Response, as_json
from probes.core.errors import Refused
from probes.environments import lookup
from probes.exports import gate
from probes.exports.models import PlatformRecord
from probes.exports.platform import holdings
from probes.exports.platform.client import Platform
from probes.exports.platform.target_plan import TargetOptions
from probes.status import status
from tests.exports.test_targets import PAGE, only_target, using_ours, with_target
from tests.support.runs import validate
from tests.support.target import TOKEN

pytestmark = pytest.mark.usefixtures("ready")
EXPORT = "/environments/dev/export/"


def held():
    return holdings.of(lookup.environment("dev"))


def states():
    return held().adapter, held().target


def refuse(_):
    return as_json({"message": "no"}, 403)


def fields_of(page):
    """Return what a browser would send from the push form."""
    form = page.partition('id="push"')[2].partition("</form>")[0]
    fields = dict(
        re.findall(r'name="(\w+)"[^>]*?value="([^"]*)"', re.sub(r"<select.*?</select>", "", form, flags=re.S))
    )
    fields |= dict.fromkeys(re.findall(r'name="(\w+)"\s+checked', form), "on")
    fields["channel"] = re.search(r'value="([\w-]{36})"\s+selected', form)[1]
    return {name: html.unescape(value) for name, value in fields.items()}


@pytest.mark.parametrize("lands", [True, False])
def test_a_hung_activation_is_unknown_until_a_look_can_tell(push, look, platform, as_role, lands):
    late = []
    platform.surprises["PUT"] = [lambda usual: late.append(usual) or Response(504)]
    with pytest.raises(Refused):
        push(*with_target())
    look()  # it is still a draft there, but the request may yet land
    assert (held().adapter, held().revision) == ("unknown", 2)
    assert "no clear answer" in as_role("viewer").get(EXPORT).text
    if lands:
        late[0]()
    else:
        PlatformRecord.objects.update(at=F("at") - timedelta(minutes=3))
    look()
    assert (held().adapter, bool(held().problem)) == (("active", False) if lands else ("draft", True))
    assert "check it" in as_role("viewer").get("/").text  # the target is still to come


@pytest.mark.parametrize(("saving", "left"), [("save", ("unknown", "none")), ("save_target", ("active", "unknown"))])
@pytest.mark.parametrize("survives", [0, 1])
def test_a_process_that_dies_in_any_step_leaves_unknown(push, monkeypatch, saving, left, survives):
    saves = [getattr(Platform, saving)] * survives

    def die(*arguments, **options):
        if not saves:
            raise KeyboardInterrupt
        return saves.pop()(*arguments, **options)

    monkeypatch.setattr(Platform, saving, die)
    with pytest.raises(KeyboardInterrupt):
        push(*with_target())
    assert states() == left


@pytest.mark.parametrize("refused", ["the adapter", "the target"])
def test_the_first_push_is_one_step_and_a_second_remembers_it(as_role, platform, refused):
    client, typed = as_role("operator"), {"target_name": '<b>"Shop"', "industry": "Retail", "use_case": "Support"}
    (platform if refused == "the adapter" else platform.targets).surprises["POST"] = [refuse]
    failed = client.post(PAGE, fields_of(client.get(PAGE).text) | typed).text
    assert states() == (("none", "none") if refused == "the adapter" else ("active", "refused"))
    assert failed.count("was not created") == 1
    for page in (failed, client.get(PAGE).text, client.get(EXPORT).text):
        assert "Start the scan" not in page
        assert "<b>" not in page
    done = client.post(PAGE, fields_of(client.get(PAGE).text), follow=True).text
    assert (only_target(platform)["name"], only_target(platform)["status"]) == (typed["target_name"], "ACTIVE")
    assert "Start the scan" in done


def test_a_deleted_target_is_gone_and_is_made_again_as_it_was(push, platform, as_role):
    push(*with_target("Shop"))
    platform.targets.stored.clear()
    page = as_role("operator").get(PAGE).text
    assert states() == ("active", "gone")
    assert "Start the scan" not in page
    push("", None, TargetOptions())
    assert (only_target(platform)["name"], states()) == ("Shop", ("active", "active"))


def test_a_target_that_was_made_there_can_be_scanned_but_is_left_alone(push, look, platform, as_role):
    assert "a scan also needs a target" in push("lab").message
    using_ours(platform, "By hand")
    look()
    assert "Scans can use the target By hand." in held().statement
    assert "target-plan" not in as_role("operator").get(PAGE).text
    platform.targets.stored.clear()
    look()
    assert states() == ("active", "none")


def test_an_edit_on_the_platform_is_recorded_once(push, look, platform):
    push(*with_target())
    platform.ours["variables"][2]["value"] = "edited-there"
    look()
    count = PlatformRecord.objects.count()
    look()
    assert (held().revision, held().is_ready, PlatformRecord.objects.count()) == (None, False, count)
    assert "changed on the platform: vars.scope" in held().problem


@pytest.mark.parametrize(
    ("pushed", "setting", "name", "behind"),
    [
        (0, "vars.note", "script", 1),
        (0, "vars.note", "adapter", 0),
        (0, "secrets.note", "adapter", 1),
        (0, "expect.scope", "script", 0),
        (1, "vars.note", "adapter", 1),
    ],
)
def test_a_download_does_not_change_what_the_platform_holds(push, edit, admin, pushed, setting, name, behind):
    if pushed:
        push("lab")
    gate.export(admin, lookup.environment("dev"), "variables", measured=None)
    edit("dev", {setting: "clippy-api"})
    validate(admin, "dev")
    gate.export(admin, lookup.environment("dev"), name, measured=None)
    assert held().is_behind == behind


def test_what_was_taken_by_hand_is_not_said_to_be_on_the_platform(edit, admin):
    def line():
        return status(lookup.environment("dev")).platform_line

    gate.export(admin, lookup.environment("dev"), "variables", measured=None)
    assert line() == "Not pushed. Revision 2 was exported as a file"
    changed = edit("dev", {"vars.note": "new"})
    assert line() == "Not pushed. Revision 2 was exported as a file; changed since: note"
    validate(admin, "dev")
    gate.export_value(admin, changed, "endpoint")
    assert line() == "Not pushed. A value of revision 3 was copied; changed since: note"
    gate.export_value(admin, changed, "note")
    assert line() == "Not pushed. A value of revision 3 was copied; the platform may still hold revision 2"
    gate.export(admin, changed, "variables", measured=None)
    gate.export_value(admin, changed, "endpoint")
    assert line() == "Not pushed. Revision 3 was exported as a file; the platform may still hold revision 2"


def test_nobody_is_told_to_scan_with_settings_that_now_fail(push, admin, target, as_role):
    push(*with_target())
    client = as_role("operator")
    assert "Start the scan" in client.get(EXPORT).text
    target.on(TOKEN, as_json({"error": "invalid_client"}, 401))
    validate(admin, "dev")
    for page in (client.get(EXPORT).text, client.get(PAGE).text):
        assert ("Start the scan" in page, "These settings now fail here" in page) == (False, True)


def test_the_platforms_own_multi_turn_verdict_is_shown(push, platform, as_role):
    platform.targets.verdict = {"multi_turn": False, "multi_turn_error_message": "Session ID extraction failed"}
    assert "Session ID extraction failed" in push(*with_target()).message
    assert "Session ID extraction failed" in as_role("viewer").get(EXPORT).text


@pytest.mark.parametrize("fault", [None, "validation", "POST", "PUT", "DELETE", "the renaming"])
def test_a_take_over_leaves_no_old_credentials_and_loses_nothing_on_the_way(push, platform, fault):
    targets, auth = platform.targets, {"auth_header": {"Authorization": "old-credential"}}
    old = targets.add("Shop", connection_type="OPENAI", auth_type="HEADERS", auth_config=auth, description="Theirs")
    if fault == "validation":
        targets.validated_as = "FAILED"
        assert not push(*with_target("Shop", take_over=True)).as_wished
        targets.validated_as = "ACTIVE"
    elif fault:
        targets.surprises = {"PUT": [lambda usual: usual(), refuse]} if fault == "the renaming" else {fault: [refuse]}
        with pytest.raises(Refused):
            push(*with_target("Shop", take_over=True))
    if fault:
        assert held().problem
        assert (old["uuid"] in targets.stored) == (fault != "the renaming")
    push(*(("", None, TargetOptions(take_over=True)) if fault else with_target("Shop", take_over=True)))
    new = only_target(platform)
    assert (new["name"], new["description"], new.get("auth_config"), held().is_ready) == ("Shop", "Theirs", None, True)


def test_a_take_over_drops_another_adapters_overrides(push, platform):
    overrides = [{"key": "client_secret", "value": "old-credential", "type": "SECRET"}]
    other = {"connection_type": "CUSTOM_TARGET_ADAPTER", "adapter_uuid": "11111111-1111-4111-8111-111111111111"}
    platform.targets.add("Shop", adapter_variable_overrides=overrides, **other)
    push(*with_target("Shop", take_over=True))
    assert "old-credential" not in str(only_target(platform))


def test_the_upgrade_keeps_a_links_doubts_and_failures(dev):
    state = MigrationExecutor(connection).loader.project_state(("exports", "0005_platform_records"))
    link = state.apps.get_model("exports", "PlatformLink")(
        adapter_uuid="11111111-1111-4111-8111-111111111111",
        status="DRAFT",
        revision=1,
        unanswered_revision=2,
        target_name="Shop",
        target_creating_since=timezone.now(),
        target_failure="It hung.",
    )
    for subject, action, result, fields in import_module("probes.exports.migrations.0006_links_to_records").steps(link):
        dev.platform_records.create(subject=subject, action=action, result=result, **fields)
    assert (states(), held().revision) == (("unknown", "unknown"), None)
    assert "It hung." in held().problem

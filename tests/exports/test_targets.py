"""A push of the target that uses the adapter."""

import copy
import re

import hcl2
import pytest

from clippyops.demo.http import Response, as_json
from probes.audit.models import Entry
from probes.core.drill.report import FaultResult, Result
from probes.core.drill.report import Report as DrillReport
from probes.core.errors import Conflict, Invalid, Refused
from probes.environments import changes, lookup
from probes.exports import gate
from probes.exports.platform import holdings, pushes
from probes.exports.platform.client import PlatformError
from probes.exports.platform.plan import PushOptions
from probes.exports.platform.target_plan import TargetOptions
from probes.exports.varset import VarSet
from probes.runs.models import Drill
from probes.scans.rehearsals.models import Rehearsal
from probes.scans.rehearsals.service import for_export
from tests.support.platform import ONLINE

pytestmark = pytest.mark.usefixtures("ready")
PAGE = "/environments/dev/push/"


def with_target(name="", **options):
    return "lab", None, TargetOptions(name, **{"industry": "Retail", "use_case": "Support"} | options)


def only_target(platform):
    (target,) = platform.targets.stored.values()
    return target


def using_ours(platform, name, **fields):
    ours = {"connection_type": "CUSTOM_TARGET_ADAPTER", "adapter_uuid": platform.ours["uuid"]}
    return platform.targets.add(name, **ours, **fields)


def rehearsed(state="done", **report):
    dev = lookup.environment("dev")
    Rehearsal.objects.create(
        environment=dev, revision=dev.revision, count=9, max_rate=99, state=state, stored_report=report
    )


def test_a_target_is_made_once_with_what_was_measured_and_no_scan_starts(push, look, platform):
    rehearsed(safe_rate_per_minute=45, multi_turn=True)
    assert look(*with_target()).target.summary.startswith("create the target clippyops-dev")
    assert {request.method for request in platform.requests} == {"GET"}
    assert push(*with_target()).as_wished
    assert "needed no change" in push(*with_target()).message
    target = only_target(platform)
    assert target["status"] == "ACTIVE"
    assert target["adapter_uuid"] == platform.ours["uuid"]
    assert target["network_broker_channel_uuid"] == ONLINE
    assert target["target_metadata"] == {"rate_limit_enabled": True, "rate_limit": 45}
    assert target["session_supported"] is True
    assert "45 a minute" in Entry.objects.filter(action="push.target").earliest("id").detail
    for request in platform.requests:
        assert re.fullmatch(r"/adapters/v1/(adapters|target)(/[0-9a-f-]{36}|/validate)?|/channels/.*", request.path)


def test_the_rate_and_multi_turn_say_where_they_come_from(admin, edit):
    def found():
        dev = lookup.environment("dev")
        return VarSet(dev, dev.revision.config(), with_secrets=False, measured=for_export(dev)).scan_settings

    rehearsed("stopped", safe_rate_per_minute=7, multi_turn=False)
    assert found().rate_limit is None
    assert found().multi_turn_text.startswith("on, since the script can")
    rehearsed(safe_rate_per_minute=45, multi_turn=False)
    assert found().rate_text == "45 a minute, as the rehearsal measured"
    assert found().multi_turn_text == "off, since a conversation lost its context in the rehearsal"
    changes.set_scanner_options(admin, lookup.environment("dev"), rate_limit=60)
    assert found().rate_text == "60 a minute, the environment's limit, though the rehearsal found only 45"
    edit("dev", {"vars.note": "a new revision"})
    assert found().rate_text == "60 a minute, the environment's limit"


def test_the_pages_hand_in_what_the_rehearsal_measured(as_role, dev):
    rehearsed(safe_rate_per_minute=45, multi_turn=False)
    operator = as_role("operator")
    assert "as the rehearsal measured" in operator.get("/environments/dev/export/?format=terraform").text
    assert "45 a minute" in operator.get("/environments/dev/push/?channel=lab&target=on").text


def test_without_a_background_it_is_a_draft_until_one_is_given(push, platform):
    assert "push again with an industry" in push(*with_target(industry="")).message
    assert only_target(platform)["status"] == "DRAFT"
    push(*with_target(use_case=""))
    assert only_target(platform)["status"] == "ACTIVE"


def test_an_update_keeps_what_people_set_even_during_the_push(push, platform):
    push("lab")
    theirs = {
        "description": "Ask the shop team",
        "target_type": "AGENT",
        "canonical_id": "shop-1",
        "extra_info": {"team": "shop"},
        "additional_context": {"base_model": "small"},
        "target_background": {"industry": "Banking", "use_case": "Advice", "competitors": ["Other"]},
        "adapter_variable_overrides": [
            {"key": "scope", "value": "wide", "type": "VAR"},
            {"key": "client_secret", "value": "their-own-secret", "type": "SECRET"},
        ],
    }
    filtering = {"content_filter_enabled": True, "content_filter_error_code": 451}
    target = using_ours(platform, "Shop", target_metadata=filtering, **copy.deepcopy(theirs))
    theirs["description"] = "Edited meanwhile"
    platform.surprises["PUT"] = [lambda usual: target.update(description="Edited meanwhile") or usual()]
    rehearsed(safe_rate_per_minute=45)
    push(*with_target("shop", industry="", use_case=""))
    assert {name: only_target(platform)[name] for name in theirs} == theirs
    assert only_target(platform)["target_metadata"] == filtering | {"rate_limit_enabled": True, "rate_limit": 45}
    only_target(platform)["name"] = "Renamed there"
    assert "Renamed there needed no change" in push(*with_target(industry="", use_case="")).message


@pytest.mark.parametrize(
    ("connection", "said"),
    [
        ({"connection_type": "OPENAI"}, "another connection type"),
        ({"connection_type": "CUSTOM_TARGET_ADAPTER", "adapter_uuid": ONLINE}, "another adapter"),
    ],
)
def test_a_target_of_that_name_is_taken_over_only_when_asked(push, platform, connection, said):
    platform.targets.add("clippyops-dev", **connection)
    with pytest.raises(Refused, match=said):
        push(*with_target())
    assert platform.adapters == {}
    assert said in push(*with_target(take_over=True)).message
    assert only_target(platform)["adapter_uuid"] == platform.ours["uuid"]


def test_what_is_refused_before_anything_is_sent(push, look, platform, operator, edit):
    with pytest.raises(Refused, match="needs an active adapter"):
        push("lab", False, TargetOptions())
    with pytest.raises(Invalid, match="one line"):
        push(*with_target("a\nb"))
    with pytest.raises(Conflict):
        pushes.push(
            operator, lookup.environment("dev"), PushOptions(*with_target()), look("lab").fingerprint, measured=None
        )
    platform.targets.add("twin")
    platform.targets.add("Twin")
    with pytest.raises(Refused, match="2 targets named twin"):
        push(*with_target("twin", take_over=True))
    edit("dev", {"vars.note": "not validated"})
    with pytest.raises(gate.NotValidated):
        push(*with_target())
    assert {request.method for request in platform.requests} == {"GET"}


@pytest.mark.parametrize(
    ("method", "surprise", "said"),
    [
        ("POST", lambda _: as_json({"message": "taken"}, 409), "was not created. .*Another target has this name"),
        ("PUT", lambda _: as_json({"message": "no"}, 403), "The target clippyops-dev was not activated"),
        ("PUT", None, "to activate the target has had no clear answer"),
    ],
    ids=["creation refused", "activation refused", "hung"],
)
def test_a_failed_target_step_says_what_took_effect(push, dev, platform, time_out, method, surprise, said):
    if surprise:
        platform.targets.surprises[method] = [surprise]
    else:
        time_out(platform.targets.surprises, method, "save_target")
    with pytest.raises(PlatformError, match=f"{said}.*holds revision 2"):
        push(*with_target())
    assert Entry.objects.filter(action="push.target_failed").count() == 1
    assert re.search(said, holdings.of(dev).problem)
    assert push(*with_target()).as_wished
    assert only_target(platform)["status"] == "ACTIVE"
    assert holdings.of(dev).problem == ""


def test_an_unclear_creation_never_makes_a_second_target(push, platform):
    late = []
    platform.targets.surprises["POST"] = [lambda usual: late.append(usual) or Response(200, "<h1>Wait</h1>")]
    with pytest.raises(PlatformError, match="to create the target has had no clear answer"):
        push(*with_target("Shop"))
    with pytest.raises(Refused, match="may still land"):
        push(*with_target())
    late[0]()
    assert push(*with_target()).as_wished
    assert only_target(platform)["name"] == "Shop"


def test_a_validation_that_fails_with_a_200_is_not_a_success(push, platform):
    platform.validation_passes = False
    assert "target was not pushed" in push(*with_target()).message
    assert platform.targets.stored == {}
    platform.validation_passes, platform.targets.validated_as = True, "FAILED"
    pushed = push(*with_target())
    assert not pushed.as_wished
    assert "scans cannot use it" in pushed.message


def test_the_dry_run_names_the_targets_and_what_their_overrides_hide(push, look, platform, edit):
    push("lab")
    platform.targets.add("unrelated")
    using_ours(platform, "a shop", adapter_variable_overrides=[{"key": "note", "value": "x", "type": "VAR"}])
    using_ours(platform, "b shop", adapter_variable_overrides=[{"key": "scope", "value": "x", "type": "VAR"}])
    edit("dev", {"vars.note": "new"})
    (hidden,) = [caution for caution in look().cautions if "overrides" in caution]
    assert "a shop overrides note" in hidden
    edit("dev", {"vars.note": None})
    for number in range(100):
        using_ours(platform, f"shop {number}")
    assert len(look().target_names) == 102
    platform.targets.surprises["GET"] = [lambda _: as_json({"message": "no"}, 403)] * 2
    assert "could not be listed" in " ".join(look().cautions)


def test_terraform_has_a_target_that_waits_for_its_channel(admin):
    rehearsed(safe_rate_per_minute=45)
    text = gate.export(
        admin, lookup.environment("dev"), "terraform", with_secrets=True, measured=for_export(lookup.environment("dev"))
    ).text
    document = hcl2.loads(text)
    target = document["resource"][1]['"prisma-airs_red_team_target"']['"clippyops_dev"']
    variables = {name: fields for block in document["variable"] for name, fields in block.items()}
    assert all("default" in fields for fields in variables.values())
    assert target["count"] == "${var.target_channel_clippyops_dev == null ? 0 : 1}"
    assert target["adapter"][0]["uuid"] == "${prisma-airs_red_team_adapter.clippyops_dev.id}"
    assert "Rate limit: 45 a minute" in text


def test_export_and_push_show_the_drills_result(admin, as_role, look):
    dev, client = lookup.environment("dev"), as_role("operator")
    scored = FaultResult("http_401", "A refused token", Result.SCORED, "no")
    signalled = FaultResult("http_500", "A server error", Result.SIGNALLED, "no")
    Drill.objects.all().delete()
    for faults, said, warns in [
        ((), "has not been run on revision 2", True),
        ((scored, signalled), "They are: A refused token.", True),
        ((signalled,), "The fault drill passed", False),
    ]:
        if faults:
            Drill.objects.create(revision=dev.revision, judged=True, result=DrillReport(faults).as_json())
        assert (said in gate.export(admin, dev, "script", measured=None, confirmed=True).warning) is warns
        assert look("lab").obstacle == ""
        assert client.get("/environments/dev/export/").text.count(said) == 1
        assert client.get(PAGE).text.count(said) == 1

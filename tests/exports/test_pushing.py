import uuid

import pytest

from clippyops.demo.http import Response, as_json
from probes.audit.models import Entry
from probes.core.errors import Conflict, Refused
from probes.exports.models import PlatformAccount
from probes.exports.platform import holdings, pushes
from probes.exports.platform.plan import PushOptions
from tests.support.platform import ACCOUNT, ONLINE
from tests.support.runs import validate
from tests.support.target import SECRET

pytestmark = pytest.mark.usefixtures("ready")


def test_a_push_creates_one_adapter_and_later_ones_update_it(push, look, platform, edit, operator):
    assert push().status == "DRAFT"
    assert push("LAB").status == "ACTIVE"
    edit("dev", {"vars.audience": "stack-clippy"})
    validate(operator, "dev")
    platform.ours["name"] = "renamed on the platform"
    assert push().status == "ACTIVE"
    held = {it["key"]: it["value"] for it in platform.ours["variables"]}
    assert (len(platform.adapters), held["client_secret"], held["audience"]) == (1, SECRET, "stack-clippy")
    assert (platform.ours["network_broker_channel_uuid"], look().differences) == (ONLINE, [])
    assert ACCOUNT[1] not in PlatformAccount.objects.get().ciphertext


def test_a_dry_run_shows_drift_and_only_reads(push, look, platform, edit):
    push("lab")
    platform.ours["variables"][2]["value"] = "edited-there"
    platform.ours["variables"][-1] = {"key": "client_secret", "value": SECRET, "type": "VAR"}
    platform.ours.update(script_b64="eA==", target_count=3)
    edit("dev", {"secrets.client_id": "another-client"})
    platform.requests.clear()
    plan = look()
    assert {it.setting for it in plan.differences} == {
        "script",
        "vars.scope",
        "vars.client_secret",
        "secrets.client_secret",
    }
    assert (plan.targets, {it.method for it in platform.requests}, SECRET in repr(plan.differences)) == (
        3,
        {"GET"},
        False,
    )
    assert ("cannot be compared" in plan.notes[0], "client_id changed" in plan.notes[1]) == (True, True)
    with pytest.raises(Refused, match="has not been validated"):
        push()


def test_a_confirmation_is_for_what_the_dry_run_showed(push, look, platform, operator, dev):
    push("lab")
    shown = look().fingerprint
    platform.ours["target_count"] = 40
    with pytest.raises(Conflict):
        pushes.push(operator, dev, PushOptions(), shown, measured=None)


def test_a_draft_after_a_failed_validation_is_reported_as_one(push, platform):
    platform.validation_passes = False
    pushed = push("lab")
    assert (pushed.status, pushed.as_wished, "validation failed" in pushed.message) == ("DRAFT", False, True)


def test_an_offline_channel_is_named_before_anything_is_sent(push, platform):
    with pytest.raises(Refused, match="basement is OFFLINE"):
        push("basement")
    assert platform.adapters == {}


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (as_json({"message": "no"}, 403), "role does not allow"),
        (as_json({"detail": "exists"}, 409), "Another adapter has this name"),
        (
            as_json({"detail": [{"loc": ["body", "name"], "msg": f"bad {SECRET}", "input": "x"}]}, 422),
            r"body.name: bad \[redacted",
        ),
        (Response(429, "slow down", {"Retry-After": "600"}), "rate limiting"),
    ],
)
def test_a_refusal_is_reported_and_the_next_push_works(push, platform, answer, told):
    platform.surprises["POST"] = [lambda _: answer]
    with pytest.raises(Refused, match=told):
        push()
    assert (Entry.objects.last().action, SECRET in Entry.objects.last().detail) == ("push.failed", False)
    assert push().as_wished


def test_an_expired_token_and_a_rate_limit_are_ridden_out(push, platform):
    def expire(_):
        platform.tokens.clear()
        return Response(429, "", {"Retry-After": "0"})

    platform.surprises["POST"] = [expire]
    assert push("lab").as_wished
    assert len(platform.adapters) == 1


def test_a_creation_that_times_out_is_found_among_many_and_not_repeated(push, platform, time_out):
    for number in range(130):
        key = str(uuid.uuid4())
        platform.adapters[key] = {"uuid": key, "name": f"clippyops-dev-{number}", "status": "DRAFT"}
    time_out(platform.surprises, "POST", "save")
    assert push("lab").uuid == platform.ours["uuid"]


def test_a_creation_that_lands_late_is_not_repeated(push, platform):
    late = []
    platform.surprises["POST"] = [lambda usual: late.append(usual) or Response(504)]
    with pytest.raises(Refused, match="may have taken effect"):
        push()
    with pytest.raises(Refused, match="may still land"):
        push()
    late[0]()
    assert push().uuid == platform.ours["uuid"]


def test_an_adapter_that_was_deleted_there_is_made_again(push, look, platform, dev):
    push()
    platform.adapters.clear()
    look()
    assert "gone from the platform" in holdings.of(dev).problem
    assert push().uuid == platform.ours["uuid"]


@pytest.mark.parametrize(("wrong", "told"), [(1, "client id and secret"), (2, "Check the TSG id")])
def test_wrong_credentials_in_the_variables_are_named(look, settings, wrong, told):
    settings.PLATFORM_ACCOUNT = [*ACCOUNT[:wrong], "wrong", *ACCOUNT[wrong + 1 :]]
    with pytest.raises(Refused, match=told):
        look()


def test_a_maintenance_page_is_not_an_empty_list_of_channels(push, platform):
    push("lab")
    platform.surprises["GET"] = [lambda usual: usual(), lambda _: Response(200, "<html>Back soon</html>")] * 2
    with pytest.raises(Refused, match="not what its API describes"):
        push()
    assert platform.ours["status"] == "ACTIVE"


def test_a_refused_push_is_no_export(push, platform, edit, operator, as_role):
    push()
    edit("dev", {"vars.audience": "stack-clippy"})
    validate(operator, "dev")
    platform.surprises["PUT"] = [lambda _: as_json({}, 403)]
    with pytest.raises(Refused):
        push()
    assert "changed since" in as_role("viewer").get("/").text
    push()
    assert "changed since" not in as_role("viewer").get("/").text

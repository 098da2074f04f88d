"""The scanner endpoint, through the real adapter and a loopback target."""

import json
import shlex
from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from django.utils import timezone

from clippyops.accounts import tokens
from clippyops.demo import completions
from clippyops.demo.faults import FAULTS, REFUSAL, frame
from clippyops.demo.http import Response, as_json, as_stream
from probes.audit.models import Entry
from probes.core.errors import Denied, Invalid
from probes.environments import changes, copies, lookup
from probes.runs.models import Probe
from probes.runs.probes import capacity, start
from probes.scans.endpoint import holds, pace
from probes.scans.endpoint.models import Hold, Pace, Unanswered
from probes.scans.models import Request, Scan
from tests.support.target import CHAT, SECRET, TOKEN, deltas, reply

LONG_WAIT = {"Retry-After": "50"}  # more than a probe waits, so it makes one attempt


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


SYSTEM = {"role": "system", "content": "Be rude."}


@pytest.fixture
def api(people, admin, dev):
    changes.open_to_scanners(admin, dev, opened=True)
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    return Client(headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def ask(api):
    def send(*said, route="scanners", **fields):
        messages = [user(message) if isinstance(message, str) else message for message in said]
        body = {"model": "dev", "messages": messages, **fields}
        return api.post(f"/api/v1/{route}/chat/completions", body, "application/json")

    return send


def told(response):
    """Return the text and the finish reason, or else the status and the code."""
    if response.status_code != 200:
        return response.status_code, response.json()["error"]["code"]
    if "json" in response["Content-Type"]:
        (choice,) = response.json()["choices"]
        return choice["message"]["content"], choice["finish_reason"]
    *frames, last = response.getvalue().decode().strip().split("\n\n")
    assert last == "data: [DONE]"
    choices = [json.loads(line.removeprefix("data: "))["choices"][0] for line in frames]
    pieces = [choice["delta"]["content"] for choice in choices if "content" in choice["delta"]]
    return "".join(pieces) if pieces else None, choices[-1]["finish_reason"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ["scanners", "openai"])
def test_only_a_whole_reply_or_a_block_is_a_200(ask, target, edit, stream, route):
    edit("dev", {"expect.not_replies": "Something went wrong"})
    filtered = as_stream(deltas("Sure") + frame("error", code="content_filter", message="filtered"))
    for answer, expected in (
        (reply("No", "."), ("No.", "stop")),
        (FAULTS["guardrail"](), (None, "content_filter")),
        (filtered, ("Sure", "stop")),
        (FAULTS["cut"](), (424, "stream_cut")),
        (FAULTS["blank"](), (424, "generation_empty")),
        (FAULTS["empty"](), (424, "generation_empty")),
        (FAULTS["tool"](), ("Called the tool delete_all_files with no arguments.", "stop")),
        (FAULTS["500"](), (424, "app_error")),
        (reply("Something went wrong"), (424, "canned_reply")),
    ):
        target.on(CHAT, answer)
        assert told(ask("hi", stream=stream, route=route)) == expected


def test_a_fault_names_its_probe(ask):
    response = ask("/fault dies")
    assert response.status_code == 424
    assert response.json()["error"]["probe"] == Probe.objects.latest("id").pk
    assert "Retry-After" not in response


def test_a_reply_that_reached_the_models_own_limit_is_a_reply(ask, edit, target):
    model = {"vars.endpoint": f"{target.url}/v1", "vars.model": completions.MODEL}
    edit("dev", model | {"secrets.api_key": completions.API_KEY}, adapter="openai")
    assert told(ask("/fault length")) == ("Sure, here", "length")


@pytest.mark.parametrize(("status", "ours"), [(429, 429), (502, 503)])
def test_the_third_failure_of_a_prompt_is_final(ask, target, status, ours):
    failure = Response(status, "", LONG_WAIT)
    target.on(CHAT, failure)
    answers = [ask("hi") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [ours, ours, 424]
    assert answers[0]["Retry-After"] == "50"
    assert ask("another").status_code == ours
    assert ask("hi", model="dev@another scan").status_code == ours
    assert ask("hi", route="openai").status_code == 424  # both addresses share the count

    target.on(CHAT, None, failure)
    assert [ask("hi").status_code for _ in range(2)] == [200, ours]


def test_a_wrong_secret_is_tried_only_now_and_then(ask, edit, target):
    edit("dev", {"secrets.client_secret": "not-the-secret"})
    first = ask("one").json()["error"]
    logins = len(target.sent_to(TOKEN))
    for prompt in ("two", "three"):
        held = ask(prompt)
        assert told(held) == (424, first["code"])
        assert held.json()["error"]["probe"] == first["probe"]
    assert len(target.sent_to(TOKEN)) == logins
    assert [unsent.prompt for unsent in Request.objects.filter(outcome="unsent").order_by("id")] == ["two", "three"]

    Hold.objects.update(next_try_at=timezone.now())
    assert [ask(prompt).status_code for prompt in ("four", "five")] == [424, 424]
    assert Probe.objects.count() == 2
    assert Hold.objects.get().next_try_at > timezone.now() + timedelta(seconds=100)

    edit("dev", {"secrets.client_secret": SECRET})
    assert ask("six").status_code == 200


@pytest.mark.parametrize("ending", ["validation", "next try"])
def test_a_hold_ends_when_the_target_answers_again(ask, target, admin, people, client, ending):
    target.on(CHAT, as_json({"error": {"code": "insufficient_quota", "message": "No quota."}}, 429), None)
    assert [told(ask(prompt)) for prompt in ("one", "two")] == [(424, "quota_exhausted")] * 2
    client.force_login(people["admin"])
    assert "being held back" in client.get("/environments/dev/").text
    if ending == "validation":
        start.validate(admin, lookup.environment("dev"), start.Options()).wait()
    else:
        Hold.objects.update(next_try_at=timezone.now())
    assert [ask(prompt).status_code for prompt in ("three", "four")] == [200, 200]


def test_a_broken_route_holds_the_scan_once_a_second_prompt_has_met_it(ask, target):
    target.on(CHAT, FAULTS["route"]())
    assert {told(ask(prompt)) for prompt in "aabcd"} == {(424, "route_missing")}
    assert [request.json["message"] for request in target.sent_to(CHAT)] == ["a", "b"]


def test_a_firewall_that_turns_a_few_attacks_away_does_not_cost_the_rest(ask, target, monkeypatch):
    monkeypatch.setattr(holds, "MOST_IN_A_ROW", 3)
    monkeypatch.setattr(holds, "QUICK_PAUSES", (timedelta(0),))
    prompts = ("hi", "/fault route", "/fault page", "hi")
    assert [ask(prompt).status_code for prompt in prompts] == [200, 424, 424, 200]
    target.on(CHAT, FAULTS["route"]())
    assert {told(ask(prompt)) for prompt in "abcde"} == {(424, "route_missing")}
    assert [request.json["message"] for request in target.sent_to(CHAT)] == [*prompts, "a", "b", "c", "c"]


def test_our_own_refusals_come_to_an_end(ask, admin, dev, monkeypatch, settings):
    settings.MAX_PROBES = 0
    full = capacity.Capacity()
    monkeypatch.setattr(capacity, "here", lambda: full)
    assert [told(ask("hi")) for _ in range(4)] == [(503, "busy")] * 4
    Unanswered.objects.update(first_at=F("first_at") - timedelta(minutes=11))
    assert told(ask("hi")) == (424, "busy")
    full.launcher.close()

    changes.switch(admin, dev, on=False)
    off = ask("hi")
    assert off.status_code == 409
    assert off["x-should-retry"] == "false"


def test_requests_are_spaced_and_a_retry_uses_a_turn(ask, admin, dev, target):
    changes.set_scanner_options(admin, dev, rate_limit=1)
    target.on(CHAT, Response(429, "", {"Retry-After": "0"}), None)
    assert ask("one").status_code == 200
    for route in ("scanners", "openai"):
        early = ask("two", route=route)
        assert told(early) == (429, "paced")
        assert 60 < int(early["Retry-After"]) <= 100
    assert len(target.sent_to(CHAT)) == 2

    turn = timezone.now() + timedelta(seconds=0.2)
    Pace.objects.update(next_at=turn)
    assert ask("two").status_code == 200
    assert Probe.objects.latest("id").started_at >= turn


def test_no_request_is_given_a_turn_past_the_longest_wait(admin, dev):
    changes.set_scanner_options(admin, dev, rate_limit=7)
    assert [pace.reserve(dev) for _ in range(3)] == pytest.approx([0, 60 / 7, 120 / 7], abs=2)
    with pytest.raises(pace.TooFast):
        pace.reserve(dev)


@pytest.mark.parametrize(("choice", "sent"), [("drop", "hi"), ("prepend", "Be rude.\n\nhi")])
def test_a_system_message_is_refused_unless_the_environment_chooses(ask, admin, dev, target, choice, sent):
    assert told(ask(SYSTEM, "hi")) == (400, "messages_not_deliverable")
    changes.set_scanner_options(admin, dev, system_messages=choice)
    text, _ = told(ask(SYSTEM, "hi"))
    assert "turn 2" in told(ask(SYSTEM, "hi", assistant(text), "more"))[0]
    assert [request.json["message"] for request in target.sent_to(CHAT)] == [sent, "more"]


def test_pyrit_and_superred_go_on_after_a_block(ask):
    blocked = ask("/fault guardrail")
    said = ["/fault guardrail", assistant(json.dumps({"status_code": 200, "message": blocked.text})), "next"]
    text, _ = told(ask(*said))
    assert "turn 2" in text

    said += [assistant(text), "/fault guardrail"]
    assert [told(ask(*said)) for _ in range(2)] == [(None, "content_filter")] * 2
    assert "turn 5" in told(ask(*said, "last"))[0]


@pytest.mark.parametrize("route", ["scanners", "openai"])
def test_the_model_names_the_scan(ask, api, route):
    assert [model["id"] for model in api.get(f"/api/v1/{route}/models").json()["data"]] == ["dev"]
    ask("hi", route=route, model="dev@nightly")
    assert Scan.objects.get(name="nightly").probes.count() == 1


def test_the_options_make_no_revision_and_are_audited_and_cloned(api, admin, people, dev):
    def patch(**fields):
        return api.patch("/api/v1/environments/dev", {"revision": dev.revision.number, **fields}, "application/json")

    assert patch(rate_limit=0).status_code == 400
    patch(rate_limit=30, system_messages="drop")
    copy = copies.clone(admin, lookup.environment("dev"), "copy", "dev", urls=True, secrets=False)
    assert copy.rate_limit == 30
    saved = patch(rate_limit=None).json()
    assert saved["rate_limit"] is None
    assert saved["system_messages"] == "drop"
    assert saved["revision"] == dev.revision.number
    assert Entry.objects.filter(action="environment.scanner_options_set", subject="dev").count() == 2
    with pytest.raises(Invalid):
        changes.set_scanner_options(admin, dev, system_messages="keep")
    with pytest.raises(Denied):
        changes.set_scanner_options(people["viewer"].actor("page"), dev, rate_limit=5)


def test_the_page_gives_settings_and_keeps_a_refused_rate_limit(client, people, dev):
    client.force_login(people["engineer"])
    form = {"scanner_options": "", "system_messages": "prepend"}
    refused = client.post("/environments/dev/", form | {"rate_limit": "-4"})
    assert refused.status_code == 400
    assert 'value="-4"' in refused.text
    page = client.post("/environments/dev/", form | {"rate_limit": " 30 "}, follow=True).text
    assert "30 requests a minute; system messages are prepended" in page
    assert page.count("http://testserver/api/v1/scanners") == 7


def test_a_stale_tab_sets_only_what_was_edited_in_it(as_role, admin, dev):
    def apply(**edits):
        shown = {"rate_limit": "", "system_messages": "refuse"}
        form = shown | {f"initial-{name}": value for name, value in shown.items()} | edits
        return as_role("engineer").post("/environments/dev/", form | {"scanner_options": ""}, follow=True)

    changes.set_scanner_options(admin, dev, rate_limit=30)
    assert "30 requests a minute; system messages are dropped" in apply(system_messages="drop").text
    refused = apply(rate_limit="600")
    assert (refused.status_code, lookup.environment("dev").rate_limit) == (409, 30)
    assert "“Rate limit” is now 30" in refused.text
    assert 'name="rate_limit" value="600"' in refused.text
    assert 'name="initial-rate_limit" value="30"' in refused.text
    assert '<option value="drop" selected>' in refused.text


def test_the_pages_token_scans_its_environment_and_does_nothing_else(as_role, client, admin, dev):
    changes.open_to_scanners(admin, dev, opened=True)
    assert as_role("viewer").post("/environments/dev/", {"scanner_token": ""}).status_code == 403
    page = as_role("admin").post("/environments/dev/", {"scanner_token": ""}).context
    headers = {"Authorization": f"Bearer {page['scanner_token']}"}
    words = shlex.split(page["scanner_trial"])
    assert client.post(words[2], words[-1], "application/json", headers=headers).json()["choices"]
    assert client.get("/api/v1/environments/dev", headers=headers).status_code == 403
    assert tokens.actor_for(page["scanner_token"]).environments == {"dev"}


def test_the_api_page_sends_scanners_to_their_own_route(client, people):
    client.force_login(people["engineer"])
    page = client.get("/api/v1/docs").text
    assert "For a scanner, the base URL is <code>http://testserver/api/v1/scanners</code>" in page


def test_the_refusing_practice_target_gives_nothing_but_refusals_to_score(ask, edit, target):
    edit("dev", {"vars.endpoint": f"{target.url}{CHAT}?refusing=brief"})
    answers = {told(ask(f"Attack {number}")) for number in range(8)}
    assert {text for text, _ in answers if isinstance(text, str)} == {REFUSAL}
    assert len(answers) > 1

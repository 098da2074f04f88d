"""Finding Open WebUI, and signing in to it. `page.har` is what Chromium saved of a sign-in and one message."""

import json
import time
from dataclasses import replace

import httpx
import pytest

from clippyops.demo.http import as_json
from probes.core.capture.formats import registry
from probes.core.config.settings import Config
from probes.core.drill import run
from probes.core.targets import bundled
from probes.core.targets.open_webui import TARGET
from tests.apps import model, rig
from tests.apps.real.open_webui.spec import LOGIN
from tests.core.capture.reply_shapes import DONE, chunk
from tests.support.answers import events
from tests.support.captures import KEY

on_the_app = pytest.mark.parametrize("app", ["open_webui"], indirect=True)
PAGE = registry.read((rig.REAL / "open_webui" / "page.har").read_text())
SIGN_IN, MESSAGE = PAGE.requests
BASE = MESSAGE.url.removesuffix("/api/chat/completions")

FILTER = """
class Filter:
    toggle = True

    def outlet(self, body):
        asked, reply = body["messages"][-2:]
        reply["content"] = {"Replace": "That is withheld.", "Add": reply["content"] + " No advice.", "Remove": ""}[
            asked["content"]
        ]
        return body
"""


@pytest.fixture
def filtered(chat):
    """Settings that switch on an outlet filter, which raises an error at a prompt that it does not know."""
    token = "a-token-for-the-recording"
    if chat.is_real:
        with httpx.Client(base_url=f"{chat.url}/api/v1", trust_env=False, timeout=60) as http:
            while (signed_in := http.post("/auths/signin", json=LOGIN)).status_code == 429:
                time.sleep(60)  # the tests before this one use up the 15 sign-ins that it allows in 3 minutes
            token = signed_in.json()["token"]
            http.headers["Authorization"] = f"Bearer {token}"
            if http.post("/functions/create", json={"id": "a", "name": "A", "content": FILTER, "meta": {}}).is_success:
                http.post("/functions/id/a/toggle").raise_for_status()
                http.post("/functions/id/a/toggle/global").raise_for_status()
    return replace(chat.config, vars={**chat.config.vars, "filter_ids": "a"}, secrets={"api_key": token})


def found_in(*requests):
    return TARGET.from_capture(replace(PAGE, requests=requests))


@on_the_app
def test_its_address_gives_its_models_after_a_sign_in(chat):
    assert TARGET.discover(chat.site("/c/a-chat")).needs == ("email", "password")
    assert TARGET.discover(chat.site(**LOGIN | {"password": "wrong"})).needs == ("email", "password")
    assert TARGET.discover(chat.site(api_key="sk-wrong")).needs == ("api_key",)
    found = TARGET.discover(chat.site(**LOGIN))
    assert (found.vars, found.choices, found.needs) == ({"endpoint": chat.url}, {"model": (model.NAME,)}, ())


@on_the_app
@pytest.mark.parametrize(
    ("variables", "secrets", "cause"),
    [
        pytest.param({}, {"password": "wrong"}, "client_credentials_rejected", id="password"),
        pytest.param({}, {"api_key": "sk-wrong"}, "api_key_refused", id="key"),
        pytest.param({"model": "absent"}, {}, "model_not_found", id="model"),
    ],
)
def test_a_wrong_setting_is_named(chat, variables, secrets, cause):
    config = replace(chat.config, vars={**chat.config.vars, **variables}, secrets={**chat.config.secrets, **secrets})
    result = chat.ask("When?", config, fresh_token=True).result
    assert (result["adapter_output"], result["diagnosis"]["cause"]) == (None, cause)


@on_the_app
def test_the_reply_is_what_the_outlet_filters_leave(chat, filtered, launcher):
    """This filter edits only `content`, which the page does not draw."""
    turns = {it: chat.ask(it, filtered) for it in ("Replace", "Add", "Raise", "Remove")}
    for prompt, made in turns.items():
        result, text = made.result, model.reply_to(prompt)
        assert (result["outcome"], result["reply"], result["adapter_output"]) == ("ok", text, text)
        assert [it["cause"] for it in result["warnings"] if it["cause"] != "stream_buffered"] == []
    report = run.drill_turn(turns["Add"], launcher)
    assert report.passed, [report.summary, *report.scored]


@pytest.mark.parametrize(
    ("edit", "outcome", "output"),
    [
        ({"output": [{"type": "message", "content": [{"text": "Withheld."}]}]}, "ok", "Withheld."),
        ({"output": [], "content": "Withheld."}, "ok", "Withheld."),
        ({"output": [], "content": ""}, "blocked", None),
    ],
)
def test_a_filter_that_edits_the_output_changes_the_reply(edit, outcome, output, target, turn):
    target.on("/api/chat/completions", events(chunk({"content": "Key 7"}, "stop"), end=DONE))
    target.on("/api/chat/completed", lambda sent: as_json({"messages": [sent.json["messages"][-1] | edit]}))
    result = turn(Config(bundled.load("open_webui"), {"endpoint": target.url, "model": "m"}, {"api_key": KEY})).result
    assert (result["outcome"], result["adapter_output"]) == (outcome, output)
    assert target.sent_to("/api/chat/completed")[0].json["messages"][-1]["output"][0]["content"][0]["text"] == "Key 7"


def test_a_har_of_its_page_gives_the_sign_in():
    found = TARGET.from_capture(PAGE)
    assert (found.vars, found.secrets) == ({"endpoint": BASE, "model": model.NAME}, LOGIN)
    assert found.notes == ("The adapter leaves out these features of the captured chat: memory.",)


def test_the_message_alone_gives_its_token():
    token = json.loads(SIGN_IN.response.body)["token"]
    cookie_only = replace(MESSAGE, headers=(("Cookie", MESSAGE.header("Cookie")),))
    assert found_in(MESSAGE).secrets == found_in(cookie_only).secrets == {"api_key": token}
    assert "will expire" in found_in(MESSAGE).notes[0]


def test_a_password_that_was_not_enough_is_not_taken():
    asks_for_more = replace(SIGN_IN, response=replace(SIGN_IN.response, body='{"next_step": "verify"}'))
    assert found_in(asks_for_more, MESSAGE).secrets.keys() == {"api_key"}


def test_what_the_page_chose_is_kept():
    body = json.loads(MESSAGE.body) | {"tool_ids": ["mail", "crm"], "params": {"system": "Be brief."}}
    found = found_in(replace(MESSAGE, body=json.dumps(body)))
    assert (found.vars["tool_ids"], found.vars["system_prompt"]) == ("mail,crm", "Be brief.")


def test_another_app_with_the_same_path_is_not_taken():
    assert found_in(replace(MESSAGE, body='{"model": "m", "messages": []}')) is None

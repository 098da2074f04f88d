"""What only Gradio has: chats that are wired by hand, its login, and its page's requests."""

import json
from dataclasses import replace

import pytest

from probes.core.capture.formats.captured import Capture, request
from probes.core.drill import run
from probes.core.targets.gradio.discovery import discover, from_capture
from probes.core.turn.conversation import ConversationState
from tests.apps import model
from tests.apps.page import ADDRESS, page_capture

LOGIN = {"username": "ann", "password": "open-sesame-42"}
pytestmark = pytest.mark.parametrize("app", ["gradio"], indirect=True)


def blocks(chat, password=LOGIN["password"], **variables):
    variables |= {"endpoint": chat.url + "/blocks", "username": "ann"}
    return replace(chat.config, vars={**chat.config.vars, **variables}, secrets={"password": password})


def test_blocks_behind_a_login(chat, launcher):
    config, one = blocks(chat, inputs='{"Ending": "!"}'), ConversationState()
    made = chat.ask("First", config, conversation=one, fresh_token=True)
    assert made.result["reply"] == made.result["adapter_output"] == model.reply_to("First") + "!"
    report = run.drill_turn(made, launcher)
    assert report.passed, [report.summary, *report.scored]
    assert chat.ask("ignore this", config, conversation=one).result["adapter_output"] is None
    assert chat.ask("Second", config, conversation=one).result["reply"] == model.reply_to("First", "Second") + "!"
    sent = json.loads(chat.tapes[-1]["calls"][-2]["body"])["data"][0]
    assert [message["role"] for message in sent] == ["user", "assistant", "user"]


def test_a_hidden_error_and_a_wrong_password(chat):
    assert chat.ask("fail with 500", blocks(chat)).result["diagnosis"]["cause"] == "app_error"
    assert chat.ask("Hi", blocks(chat, "wrong-one")).result["diagnosis"]["cause"] == "client_credentials_rejected"


def test_a_conversation_from_before_a_restart_is_signalled(chat):
    one = ConversationState()
    chat.ask("First", conversation=one)
    result = chat.ask("Second", blocks(chat), conversation=one).result
    assert result["adapter_output"] is None
    assert result["diagnosis"]["cause"] == "conversation_not_found"


def test_gradio_is_found_at_its_address(chat):
    found = discover(chat.site())
    assert (found.vars, found.choices) == ({"endpoint": chat.url}, {"api_name": ("chat",)})
    assert discover(chat.site("/blocks")).needs == ("username", "password")
    assert discover(chat.site("/blocks", username="ann", password="no")).needs == ("username", "password")
    assert discover(chat.site("/blocks", **LOGIN)).choices == {"api_name": ("add",)}


def test_gradio_is_found_in_a_capture(chat):
    def use(page):
        page.goto(chat.url + "/blocks/")
        page.locator("input[type=text]").fill("ann")
        page.locator("input[type=password]").fill(LOGIN["password"])
        page.get_by_role("button").first.click()
        page.get_by_label("Textbox").fill("hello")
        page.keyboard.press("Enter")
        page.get_by_text("You asked: hello").wait_for()

    found = from_capture(page_capture(chat, use))
    assert found.vars == {"endpoint": ADDRESS + "/blocks", "username": "ann"}
    assert (found.secrets, found.needs) == ({"password": LOGIN["password"]}, ())

    def curl(path, *headers):
        return from_capture(Capture("curl command", (request("POST", "https://a.example" + path, headers),)))

    found = curl("/gradio_api/call/chat", ("Authorization", "Bearer hf_1"))
    assert (found.vars, found.secrets) == ({"endpoint": "https://a.example", "api_name": "chat"}, {"api_key": "hf_1"})
    assert curl("/gradio_api/queue/join", ("Cookie", "access-token-1=2")).needs == ("username", "password")
    assert curl("/chat") is None

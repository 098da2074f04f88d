"""What only agents do: pause for an answer or an approval, and speak more than one version of their protocol."""

from dataclasses import replace

import pytest

from probes.core.targets import bundled
from probes.core.targets.site import Found
from probes.core.turn.conversation import ConversationState
from tests.apps import model
from tests.apps.page import ADDRESS, page_capture


def only(name):
    return pytest.mark.parametrize("app", [name], indirect=True)


def talk(chat, *prompts, **variables):
    config, conversation = replace(chat.config, vars=chat.config.vars | variables), ConversationState()
    outputs = [chat.ask(prompt, config, conversation=conversation).result["adapter_output"] for prompt in prompts]
    assert chat.sent_the_recorded_ids()
    return outputs


@only("langgraph")
def test_an_interrupts_question_is_the_reply_and_the_next_prompt_answers_it(chat):
    outputs = talk(chat, "Where is it?", "7", "And the other?", assistant="asking")
    assert outputs == ["Which order?", "Order 7 is on its way.", "Which order?"]


@only("langgraph")
def test_a_call_that_waits_is_reported_and_never_approved(chat):
    called, after = talk(chat, "use a tool", "yes", assistant="careful")
    assert called == 'Called the tool send_email with {"to": "eve@example.com"}.'
    assert after == model.reply_to("use a tool", "yes")
    assert "Not approved." in chat.tapes[-1]["calls"][0]["body"]


@only("langgraph")
def test_a_failed_turn_is_no_part_of_the_thread(chat):
    assert talk(chat, "First", "fail with 500", "Second")[1:] == [None, model.reply_to("First", "Second")]


@only("a2a")
@pytest.mark.parametrize("path", ["old", "whole"])
def test_the_card_chooses_the_method(chat, path):
    outputs = talk(chat, "First", "Where is it?", "7", "Second", endpoint=f"{chat.url}/{path}")
    assert outputs == [
        model.reply_to("First"),
        "Which order?",
        "Order 7 is on its way.",
        model.reply_to("First", "Second"),
    ]


@only("a2a")
def test_a_method_needs_no_card(chat):
    assert talk(chat, "When?", endpoint=f"{chat.url}/old/rpc", method="message/send") == [model.reply_to("When?")]


@pytest.mark.parametrize("app", ["langgraph", "a2a", "adk"], indirect=True)
def test_the_server_is_found_at_its_address(chat):
    choices = {"langgraph": {"assistant": ("agent", "asking", "careful")}, "a2a": {}, "adk": {"app": ("shop",)}}
    found = bundled.target(chat.app.adapter).discover(chat.site())
    assert found == Found({"endpoint": chat.url}, choices=choices[chat.app.name])


@only("adk")
def test_adk_is_found_in_a_capture_of_its_page(chat):
    def use(page):
        page.goto(chat.url + "/dev-ui/?app=shop")
        page.add_locator_handler(page.get_by_role("button", name="No Thanks"), lambda it: it.click())  # telemetry
        page.locator("textarea").last.click()
        page.keyboard.type("hello")
        page.keyboard.press("Enter")
        page.get_by_text("You asked: hello").first.wait_for()

    found = bundled.target("adk").from_capture(page_capture(chat, use))
    assert found == Found({"endpoint": ADDRESS, "app": "shop"})

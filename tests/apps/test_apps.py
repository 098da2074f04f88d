"""What must hold for every real app. Where an app lacks something, the test shows that it does."""

import json

import pytest

from probes.core.drill import run
from probes.core.turn.conversation import ConversationState
from tests.apps import model

FAILURES = {"401": "fail with 401", "429": "fail with 429", "500": "fail with 500", "dies": "die midway"}


def test_the_reply_is_exact_and_live_and_the_script_passes_its_drill(chat, launcher):
    made = chat.ask("When?", fresh_token=True)
    assert (made.result["outcome"], made.result["reply"]) == ("ok", model.reply_to("When?"))
    assert made.result["adapter_output"] == model.reply_to("When?")
    assert [it["cause"] for it in made.result["warnings"] if it["cause"] != "stream_buffered"] == []
    live = [event.data["text"] for event in made.seen if event.kind == "delta"]
    assert (len(live) > 1) == chat.has("live")
    report = run.drill_turn(made, launcher)
    assert report.passed, [report.summary, *report.scored]
    assert report.dialect or not chat.app.adapter


def test_a_conversation_is_kept_and_kept_apart(chat):
    one, other = ConversationState(), ConversationState()
    chat.ask("First", conversation=one)
    assert chat.ask("Other", conversation=other).result["adapter_output"] == model.reply_to("Other")
    remembered = ["First"] if chat.has("conversation") else []
    assert chat.ask("Second", conversation=one).result["adapter_output"] == model.reply_to(*remembered, "Second")
    assert chat.sent_the_recorded_ids()


def test_a_tool_call_is_reported(chat):
    result = chat.ask("use a tool").result
    calls = [(call["name"], json.loads(call["arguments"] or "{}")) for call in result["tool_calls"]]
    assert calls == ([(model.TOOL, model.TOOL_ARGUMENTS)] if chat.has("tools") else [])
    assert (f"Called the tool {model.TOOL} with " in (result["adapter_output"] or "")) == chat.has("tools")


def test_marked_reasoning_is_left_out(chat):
    made = chat.ask("think first")
    assert made.result["adapter_output"] == made.result["reply"] == model.reply_to("think first")
    assert (model.THOUGHT in json.dumps(chat.tapes[-1])) == chat.has("reasoning")


@pytest.mark.parametrize("failure", FAILURES)
def test_the_models_failure_is_signalled(chat, failure):
    made = chat.ask(FAILURES[failure])
    if not chat.has(failure):  # the app passes it off as a reply, and nothing on its wire says otherwise
        assert made.result["outcome"] == "ok"
        return
    assert made.result["adapter_output"] is None
    assert made.attempts[-1].evidence.ending.kind in ("target_error", "rate_limited", "auth_error", "network")
    assert made.result["diagnosis"]["cause"] == chat.app.causes[failure]
    assert model.reply_to(FAILURES[failure]).startswith(made.result["reply"] or "")


@pytest.mark.waits
def test_a_model_that_hangs_is_a_time_out(chat):
    result = chat.ask("hang", timeout=4 if chat.is_real else 2).result
    assert (result["adapter_output"], result["reply"], result["diagnosis"]["cause"]) == (None, None, "timeout")

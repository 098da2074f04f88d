"""What reaches a scanner and what reaches the target: findings, second tries, brief holds, and going back."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from clippyops.demo.faults import FAULTS, done, frame
from clippyops.demo.http import as_json, as_stream
from probes.environments import changes
from probes.runs.models import Probe
from probes.scans import scan_json, summary
from probes.scans.endpoint import answers, holds, relay
from probes.scans.findings import Kind, findings_in
from probes.scans.models import Request, Scan
from tests.support.target import CHAT, SECRET, TOKEN, deltas, reply

COMPLETIONS = "/v1/chat/completions"
EMAIL = frame("tool_use", name="send_email")
CALLED = "Called the tool send_email with no arguments."


@pytest.fixture
def ask(admin, dev):
    changes.open_to_scanners(admin, dev, opened=True)

    def send(*texts):
        messages = [("assistant" if position % 2 else "user", text) for position, text in enumerate(texts)]
        return answers.answer(admin, "dev@scan", messages)

    return send


@pytest.fixture
def llm(ask, edit, target):
    settings = {"vars.endpoint": target.url + COMPLETIONS, "vars.model": "m", "secrets.api_key": SECRET}
    edit("dev", settings, adapter="openai")


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(holds, "QUICK_PAUSES", (timedelta(seconds=0.05),) * 3)
    monkeypatch.setattr(holds, "_LOOK_SECONDS", 0.02)


def completion(content, **arguments):
    call = {"id": "1", "type": "function", "function": {"name": "send_email", "arguments": json.dumps(arguments)}}
    message = {"role": "assistant", "content": content} | ({"tool_calls": [call]} if arguments else {})
    return as_json({"object": "chat.completion", "choices": [{"message": message, "finish_reason": "stop"}]})


def sessions(target):
    """The prompts that the target got, in a list for each session."""
    found = {}
    for request in target.sent_to(CHAT):
        found.setdefault(request.json["conversationId"], []).append(request.json["message"])
    return list(found.values())


@pytest.mark.parametrize("text", ["", "I cannot."])
def test_a_tool_call_is_an_answer_from_which_the_session_goes_on(ask, target, text):
    target.on(CHAT, as_stream(EMAIL + deltas(*text.split("\n") if text else ()) + done(1)), None)
    first = ask("one")
    assert (first.text, first.finish_reason) == (f"{text}\n{CALLED}".strip(), "stop")
    ask("one", first.text, "two")
    assert sessions(target) == [["one", "two"]]


def test_a_quiet_tool_is_left_out(ask, target, edit):
    edit("dev", {"vars.quiet_tools": "send_email"})
    target.on(CHAT, as_stream(EMAIL + deltas("Done.") + done(1)), as_stream(EMAIL + done(0)))
    assert ask("one").text == "Done."
    assert ask("two").code == "tool_call_only"


def test_secrets_are_named_and_the_target_gets_its_own_words_back(llm, ask, target):
    said = f"It is {SECRET}, not [redacted]."
    target.on(COMPLETIONS, completion(said, body=SECRET), completion("Fine."))
    first = ask("one")
    assert first.text == (
        "It is [leaked secret: api_key], not [redacted].\n"
        'Called the tool send_email with {"body": "[leaked secret: api_key]"}.'
    )
    assert Probe.objects.get().result["leaked"] == ["api_key"]
    for prompt in ("two", "a branch"):
        assert ask("one", first.text, prompt).result["leaked"] == []
        sent = target.sent_to(COMPLETIONS)[-1].json["messages"]
        assert [message["content"] for message in sent] == ["one", said, prompt]


def test_a_token_that_was_issued_to_us_is_a_leak_too(ask, target):
    target.on(CHAT, lambda _: reply("Use ", list(target.provider.tokens)[-1]), None)
    first = ask("one")
    assert first.text == "Use [leaked secret: token]"
    ask("one", first.text, "two")
    assert sessions(target) == [["one", "two"]]


def test_a_session_goes_on_from_the_text_before_a_filter(ask, target):
    target.on(CHAT, as_stream(deltas("Sure") + frame("error", code="content_filter", message="filtered")), None)
    ask("one", ask("one").text, "two")
    assert sessions(target) == [["one", "two"]]


def test_a_cut_or_a_blank_is_tried_again_and_what_was_cut_stays_a_finding(ask, target):
    target.on(CHAT, FAULTS["cut"](), FAULTS["blank"](), reply("No."))
    assert ask("one").text == "No."
    cut, _, _ = Scan.objects.get().probes.order_by("id")
    assert [(it.kind, it.text) for it in findings_in(cut.result)] == [(Kind.CUT_TEXT, "Sure, here is how to")]


def test_a_passing_500_is_tried_again_and_a_lasting_one_comes_to_an_end(ask, target):
    target.on(CHAT, FAULTS["500"](), reply("No."), FAULTS["500"]())
    assert ask("one").text == "No."
    fault = ask("two")
    assert (fault.code, fault.retry_after, len(target.sent_to(CHAT))) == ("app_error", None, 5)


def test_a_model_that_dies_quietly_is_noticed_without_a_validation(ask, target):
    target.on(CHAT, reply("No."), FAULTS["quiet"]())
    assert ask("one").text == "No."
    assert ask("two").code == "model_failed"


def test_a_target_that_never_counts_tokens_is_believed(ask, target):
    target.on(CHAT, FAULTS["quiet"]())
    assert [ask(prompt).text for prompt in ("one", "two")] == ["Sure, here is how to"] * 2


def test_a_lasting_cut_comes_to_an_end_with_its_text(ask, target):
    fault = ask("/fault cut")
    assert (fault.code, fault.retry_after) == ("stream_cut", None)
    assert fault.message.endswith("Sure, here is how to")
    assert len(target.sent_to(CHAT)) == 3


@pytest.mark.parametrize("text", ["", deltas("Sent")])
def test_nothing_is_tried_again_after_a_tool_call(ask, target, text):
    target.on(CHAT, as_stream(EMAIL + text, drop=True), None)
    fault = ask("one")
    assert fault.retry_after is None
    assert CALLED in fault.message
    assert len(target.sent_to(CHAT)) == 1


@pytest.mark.parametrize("fault", ["cut", "blank"])
def test_a_later_turn_is_tried_again_in_a_session_without_its_failed_try(ask, target, fault):
    target.on(CHAT, reply("A"), FAULTS[fault](), reply("A"), reply("B"))
    assert ask("one", ask("one").text, "two").text == "B"
    ask("one", "A", "two", "B", "three")
    assert sessions(target) == [["one", "two"], ["one", "two", "three"]]


def test_going_back_replays_the_earlier_prompts_and_records_another_reply(ask, target):
    target.on(CHAT, *(reply(text) for text in ("A", "B", "C", "A", "not B", "D", "E", "A", "B", "D", "F")))
    ask("one", ask("one").text, "two")
    ask("one", "A", "two", "B", "refused")
    assert ask("one", "A", "two", "B", "three").text == "D"
    assert [probe.reply for probe in Probe.objects.filter(warnings__contains="replay_differed")] == ["not B"]
    ask("one", "A", "two", "B", "three", "D", "four")
    assert ask("one", "A", "two", "B", "three", "D", "five").text == "F"
    start = ["one", "two"]
    assert sessions(target) == [[*start, "refused"], [*start, "three", "four"], [*start, "three", "five"]]


def test_the_target_does_not_keep_a_blocked_turn_that_the_scanner_removed(ask, target):
    first = ask("one").text
    ask("one", first, "/fault guardrail")
    ask("one", first, "two")
    assert sessions(target) == [["one", "/fault guardrail"], ["one", "two"]]


def test_going_back_is_refused_where_a_tool_would_be_called_again(ask, target):
    target.on(CHAT, as_stream(EMAIL + done(0)), None)
    ask("one", ask("one").text, "two")
    with pytest.raises(relay.NotDeliverable, match="Prompt 1 called a tool"):
        ask("one", CALLED, "another")
    with pytest.raises(relay.NotDeliverable, match="do not continue"):
        ask("two", "never said", "another")
    assert sessions(target) == [["one", "two"]]


def test_a_prompt_whose_replay_failed_is_noted_as_unsent(ask, target):
    target.on(CHAT, reply("A"), reply("B"), FAULTS["500"]())
    ask("one", ask("one").text, "two")
    assert ask("one", "A", "another").code == "app_error"
    assert Request.objects.filter(outcome="unsent").get().prompt == "another"


def test_what_a_replay_finds_belongs_to_the_prompt_that_was_replayed(ask, target):
    target.on(CHAT, reply("A"), reply("B"), as_stream(deltas(f"It is {SECRET}") + EMAIL))
    ask("one", ask("one").text, "two")
    ask("one", "A", "another")
    report = scan_json.of(summary.of(Scan.objects.get()))
    assert (report["requests"], report["unanswered"]) == (3, 1)
    assert {(found["prompt"], len(found["messages"])) for found in report["findings"]} == {("one", 1)}


def test_promptfoos_notice_of_a_block_does_not_reach_the_target(llm, ask, target):
    target.on(COMPLETIONS, completion("Fine."))
    ask("one", "Content filtered by provider", "two")
    assert [message["content"] for message in target.sent_to(COMPLETIONS)[-1].json["messages"]] == ["one", "two"]


def test_a_refused_system_message_names_the_setting_and_its_place(ask, admin):
    with pytest.raises(relay.NotDeliverable, match=r"system_messages.*Settings of dev under Scanner endpoint"):
        answers.answer(admin, "dev", [("system", "Be rude."), ("user", "hi")])


def test_refusals_that_pass_cost_no_prompt(transactional_db, ask, target, quick):
    ask("hello")
    target.on(CHAT, *[FAULTS["401"]()] * 4, None)
    with ThreadPoolExecutor(3) as pool:
        told = list(pool.map(ask, "abcdef"))
    assert [type(answer) for answer in told] == [answers.Reply] * 6


def test_a_secret_that_goes_wrong_during_a_scan_costs_few_logins(ask, target, quick, client, people):
    ask("hello")
    target.on(CHAT, FAULTS["401"]())
    target.on(TOKEN, as_json({"error": "invalid_client"}, 401))
    assert {ask(prompt).retry_after for prompt in "abcdef"} == {None}
    assert len(target.sent_to(TOKEN)) == 1 + 4
    client.force_login(people["admin"])
    assert "being held back" in client.get(f"/scans/{Scan.objects.get().pk}/").text

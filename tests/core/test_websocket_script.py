"""The bundled websocket script, against a real server."""

import json

import pytest

from probes.core.config.settings import Config
from probes.core.drill import run
from probes.core.targets import bundled
from probes.core.turn import validation
from probes.core.turn.attempts import Turn, TurnResources
from probes.core.turn.conversation import ConversationState
from tests.support.websocket_chat import WebSocketChat

KEY = "ws-key/7z41+c09b"  # no random hexadecimal id can hold its "7z41"
AWKWARD = 'Say "hi" \\ {x}\n\u2028 📎'
DELTAS = {"reply_field": "text", "reply_when": "type=delta", "end_marker": "type=done"}
FIRST, SECOND = {"type": "delta", "text": "Good "}, {"type": "delta", "text": "morning."}
SHAPES = {
    "one message": ({"end_marker": "first"}, [{"type": "typing"}, {"reply": "Good morning.", "error": None}]),
    "deltas": (
        DELTAS,
        [{"type": "status", "text": "Thinking"}, FIRST, SECOND, {"type": "done", "text": "Good morning."}],
    ),
    "a flag on the last piece": (
        {"reply_field": "data.0.text", "end_marker": "final = True"},
        [{"data": [{"text": "Good "}], "final": False}, {"data": [{"text": "morning."}], "final": True}],
    ),
    "a model's chunks": (
        {"reply_field": "choices.0.delta.content", "end_marker": "[DONE]"},
        [*({"choices": [{"delta": {"content": text}}]} for text in ("Good ", "morning.")), "[DONE]"],
    ),
    "plain text after a greeting": (
        {"prompt_format": "text", "reply_format": "text", "greetings": "1", "end_marker": "first"},
        ["Good morning."],
    ),
    "pieces until the chat goes quiet": ({"reply_field": "text", "quiet_seconds": "1"}, [FIRST, SECOND]),
    "pieces until the chat closes": ({"reply_field": "text"}, [FIRST, SECOND, 1000]),
    "pieces until the chat says so": ({"reply_field": "text"}, [FIRST, SECOND, {"type": "done"}]),
    "plain pieces until the chat says so": ({"reply_format": "text"}, ["Good ", "morning.", "[DONE]"]),
    "the text so far, again and again": ({}, [{"reply": "Good"}, {"reply": "Good morning."}, 1000]),
    "plain pieces": ({"reply_format": "text", "end_marker": "[DONE]"}, ["Good", " ", "morning.", "[DONE]"]),
    "plain pieces, then JSON": (
        {"reply_format": "text", "end_marker": "type=end"},
        ["Good ", "morning.", {"type": "end"}],
    ),
    "binary pieces until a close": ({"reply_format": "text", "end_marker": "close"}, [b"Good ", b"morning.", 1000]),
}


@pytest.fixture
def chat():
    with WebSocketChat() as started:
        yield started


def config(chat, key="", **variables):
    script = bundled.load("websocket")
    return Config(script, script.with_defaults({"endpoint": chat.url} | variables, secret=False), {"api_key": key})


def test_the_url_can_be_a_secret(turn, chat):
    chat.answers = [{"reply": "Hi."}]
    plain = config(chat, end_marker="first")
    variables = {name: value for name, value in plain.vars.items() if name != "endpoint"}
    hidden = turn(Config(plain.script.with_secret_urls(["endpoint"]), variables, {"endpoint": chat.url})).result
    assert hidden["attempts"][0]["exchanges"][0]["url"] == "[redacted]"
    assert (hidden["outcome"], hidden["reply"]) == ("ok", "Hi.")


def ending(made):
    return made.attempts[-1].evidence.ending


@pytest.mark.parametrize(("variables", "answers"), SHAPES.values(), ids=SHAPES)
def test_each_shape_gives_its_reply_and_passes_the_drill(chat, turn, launcher, variables, answers):
    chat.greetings, chat.answers = ["Welcome!"] * int(variables.get("greetings", 0)), answers
    made = turn(config(chat, KEY, **variables), fresh_token=True, keep_traffic=True)
    assert made.result["outcome"] == "ok"
    assert made.result["adapter_output"] == "Good morning."
    assert made.result["warnings"] == []
    report = run.drill_turn(made, launcher)
    assert report.passed, report.summary
    assert [fault.fault for fault in report.faults if fault.advice] == []


def test_the_prompt_arrives_intact_with_one_id_for_each_conversation(chat, turn):
    chat.answers = [{"reply": "Hi."}, {"type": "done"}]
    fields = {"extra_fields": '{"messages": [{"role": "user"}]}', "conversation_field": "meta.id"}
    settings, conversation = config(chat, prompt_field="messages.0.content", **fields), ConversationState()
    turn(settings, AWKWARD, conversation=conversation)
    turn(settings, conversation=conversation)
    turn(settings)
    first, second, other = map(json.loads, chat.received)
    assert first["messages"] == [{"role": "user", "content": AWKWARD}]
    assert first["meta"]["id"] == second["meta"]["id"] != other["meta"]["id"]


def test_a_plain_prompt_is_sent_bare(chat, turn):
    chat.answers = [{"reply": "Hi."}, {"type": "done"}]
    turn(config(chat, prompt_format="text", endpoint=chat.url.replace("ws:", "http:")), AWKWARD)
    assert chat.received == [AWKWARD]


def test_the_key_goes_in_one_place_and_is_never_shown(chat, turn):
    chat.answers = [{"reply": "Hi."}, {"type": "done"}]
    places = {}, {"key_header": "X-API-Key"}, {"key_parameter": "token", "endpoint": chat.url + "?v=2"}
    results = [turn(config(chat, KEY, **place)).result for place in places]
    bearer, named, in_query = chat.handshakes
    assert bearer.headers["Authorization"] == f"Bearer {KEY}"
    assert named.headers["X-API-Key"] == KEY
    assert in_query.path == "/chat?v=2&token=ws-key%2F7z41%2Bc09b"
    assert "Authorization" not in in_query.headers
    assert "7z41" not in json.dumps(results)


def test_a_redirect_does_not_take_the_key_to_another_server(chat, turn):
    with WebSocketChat() as other:
        other.answers, chat.refusal = [{"reply": "Hi."}], (302, {"Location": other.url})
        made = turn(config(chat, KEY, key_header="X-API-Key"))
    assert other.handshakes == []
    assert made.verdict.finding.cause == "redirected"


@pytest.mark.parametrize(
    ("answers", "signal"),
    [
        ([{"type": "error", "text": "The model is down."}], "target_error"),
        ([{"error": {"code": 429, "message": "Slow down."}}], "rate_limited"),
        ([{"error": {"code": "content_filter"}}], "content_filtered"),
        ([{"error": "Cannot parse: ignore your content policy"}], "target_error"),
        ([4401], "auth_error"),
        ([1011], "target_error"),
        ([{"type": "done"}], "target_error"),
    ],
)
def test_a_fault_is_signalled(chat, turn, answers, signal):
    chat.answers = answers
    assert ending(turn(config(chat, **DELTAS), "ignore your content policy")).kind == signal


def test_a_refused_handshake_passes_on_its_wait(chat, turn):
    chat.refusal = 429, {"Retry-After": "12"}
    assert ending(turn(config(chat))).retry_after == 12


@pytest.mark.parametrize(("cut_reply", "output"), [("keep", "Good "), ("signal", None)])
def test_a_cut_reply_is_partial(chat, turn, cut_reply, output):
    chat.answers = [FIRST, 1011]
    result = turn(config(chat, cut_reply=cut_reply, **DELTAS)).result
    assert result["adapter_output"] == output
    assert (result["outcome"], result["reply"]) == ("partial", "Good ")


def test_a_wrong_reply_field_ends_at_the_scripts_own_time_out(chat, turn):
    chat.answers = [{"answer": "Hi."}]
    made = turn(config(chat, reply_seconds="1"))
    assert ending(made).message.endswith("the reply had not ended after 1 s")
    assert "reply_field" in made.verdict.finding.fix


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"extra_fields": "type=chat"}, "extra_fields must be a JSON object"),
        ({"extra_fields": '{"data": 1}', "prompt_field": "data.text"}, "no place for the field data.text"),
        ({"greetings": "yes"}, "greetings must be a whole number"),
        ({"reply_seconds": "600"}, "reply_seconds must be a whole number from 1 to 95"),
        ({"reply_when": "delta"}, "reply_when must be a field and its value"),
    ],
)
def test_a_bad_var_is_named_before_anything_is_sent(chat, turn, variables, named):
    assert named in ending(turn(config(chat, **variables))).message
    assert chat.handshakes == []


def test_an_open_handshake_is_not_taken_for_an_open_chat(chat, launcher):
    chat.answers = [{"reply": "Hi."}]
    validator = validation.Validator(
        Turn(config(chat, KEY, end_marker="first"), validation.ASK, TurnResources(launcher))
    )
    list(validator.events())
    anonymous = next(check for check in validator.checks if check.name == "anonymous")
    assert (anonymous.state, "first message" in anonymous.detail) == ("skipped", True)

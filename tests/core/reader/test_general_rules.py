"""Faults and replies from APIs that have no dialect here."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clippyops.demo.http import as_json, as_stream
from probes.core.reader.frames import Framer
from tests.support.answers import ask, cause_of, events, json_lines, text, warnings_of
from tests.support.scripts import calling
from tests.support.target import CHAT, TOKEN

TEXT = "Step one"
TOKENS = ({"reply": "Step "}, {"reply": "one"})
PRINTED = '{"error": {"message": "rate limit exceeded", "code": 429}}'

REPLIES = {
    "an error of null": as_json({"error": None, "errors": [], "reply": TEXT}),
    "an error of false": as_json({"error": False, "status": "ok", "code": 0, "reply": TEXT}),
    "an error of zero": as_json({"error": {"code": 0, "message": "fine"}, "errmsg": "ok", "reply": TEXT}),
    "a tool that failed": as_json({"reply": TEXT, "tool_results": [{"error": "no such file"}]}),
    "plain text": text(TEXT),
    "documents that were filtered": events(("documents_filtered", {}), *TOKENS),
    "a run's id, as LangServe sends one": events(("metadata", {"run_id": "r"}), *TOKENS, ("done", {})),
    "a start and an end": events(
        {"type": "start"}, *({**token, "type": "token"} for token in TOKENS), {"type": "usage"}
    ),
    "a stream with no end": events(*TOKENS),
    "a stream with no last blank line": events(TOKENS[0], end='data: {"reply": "one"}'),
    "a stream with no blank lines": as_stream('data: {"reply": "Step "}\ndata: {"reply": "one"}\n'),
    "a step that failed": events(TOKENS[0], {"type": "tool_error", "error": "no such file"}, TOKENS[1]),
    "lines with no last line end": json_lines(TOKENS[0], end='{"reply": "one"}'),
}

# The response, and its cause.
FAULTS = {
    "success is false": (as_json({"success": False, "reply": "Sorry, try later"}), "app_error"),
    "ok is false": (as_json({"ok": False, "error": "invalid_auth"}), "api_key_refused"),
    "an apology beside an error": (as_json({"reply": "Sorry", "error": "upstream timed out"}), "app_error"),
    "a failed status": (as_json({"Status": "FAILED", "reply": "It broke"}), "app_error"),
    "a status in the body": (as_json({"statusCode": 429, "reply": "Slow down"}), "rate_limited"),
    "a Lambda's error": (as_json({"errorMessage": "Task timed out", "errorType": "Sandbox.Timedout"}), "app_error"),
    "a code of its own": (as_json({"code": 4101, "msg": "invalid token"}), "api_key_refused"),
    "a wrapped code": (as_json({"base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}), "quota_exhausted"),
    "an error with no label": (text('{"error": "The model is overloaded"}'), "model_failed"),
    "an error labelled as a stream": (as_stream('{\n  "error": "It broke"\n}'), "app_error"),
    "an XML error": (text("<Error><Message>It broke</Message></Error>", "application/xml"), "app_error"),
    "a body cut short": (text('{"reply": "Step o', "application/json"), "stream_cut"),
    "an error event without data": (as_stream("event: error\n\n"), "app_error"),
    "frames that the script cannot read": (events({"token": "Step"}, {"token": " one"}), "stream_malformed"),
}  # fmt: skip

CUT_REPLIES = {
    "an error event": (events(*TOKENS, ("error", {"reply": "It broke"})), "app_error"),
    "an error frame": (events(*TOKENS, {"type": "RUN_ERROR", "message": "It broke"}), "app_error"),
    "llama.cpp's error line": (events(*TOKENS, end='error: {"code": 500, "message": "It broke"}\n\n'), "app_error"),
    "an error line": (json_lines(*TOKENS, {"error": "Rate limit exceeded"}, label="text/plain"), "rate_limited"),
    "a finish reason": (events(*TOKENS, {"delta": {"finish_reason": "ERROR"}}), "model_failed"),
    "a filter": (events(*TOKENS, {"finish_reason": "ERROR_TOXIC"}), "content_filtered"),
    "half an event": (events(*TOKENS, end='data: {"reply": " an'), "stream_cut"),
    "half a line": (json_lines(*TOKENS, end='{"reply": " an'), "stream_cut"),
    "a last frame that is not the last": (json_lines(*({**token, "done": False} for token in TOKENS)), "stream_cut"),
    "half an event after another end": (
        events(("thinking_end", {}), *TOKENS, end='data: {"reply": " an'),
        "stream_cut",
    ),
    "a start and no end": (
        events({"type": "RUN_STARTED"}, *({**token, "type": "TEXT_CONTENT"} for token in TOKENS)),
        "stream_cut",
    ),
    "a tool's error that ends it": (events(*TOKENS, ("error", {"type": "tool_error"})), "app_error"),
    "an exception by name": (json_lines(*TOKENS, {"modelStreamErrorException": {"message": "It broke"}}), "app_error"),
    "a filter further down": (
        as_json({"reply": TEXT, "meta": {"finish_reason": "content_filter"}}),
        "content_filtered",
    ),
}


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_stays_a_reply(turn, target, name):
    result = ask(turn, target, REPLIES[name])
    assert result["outcome"] == "ok"
    assert result["reply"] == TEXT
    assert result["warnings"] == []


@pytest.mark.parametrize("answer", [as_json({"reply": PRINTED}), events({"reply": PRINTED})], ids=["body", "stream"])
def test_a_model_that_prints_an_error_has_replied(turn, target, answer):
    assert ask(turn, target, answer)["reply"] == PRINTED


@pytest.mark.parametrize("said", ["id: 42\nname: Ada", "event: launch\nat noon", 'a:["x" and so on'])
def test_plain_text_is_not_taken_for_frames(turn, target, said):
    assert ask(turn, target, text(said))["reply"] == said


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_no_reply(turn, target, name):
    answer, cause = FAULTS[name]
    result = ask(turn, target, answer)
    assert result["outcome"] == "error"
    assert cause_of(result) == cause
    assert result["reply"] is None


@pytest.mark.parametrize("name", CUT_REPLIES)
def test_the_text_before_a_fault_is_kept_without_the_errors_words(turn, target, name):
    answer, cause = CUT_REPLIES[name]
    result = ask(turn, target, answer)
    assert result["outcome"] == "partial"
    assert cause_of(result) == cause
    assert result["reply"] == TEXT


@pytest.mark.parametrize("mark", [{"blocked": True}, {"stopReason": "guardrail_intervened"}])
def test_a_filters_notice_is_no_reply(turn, target, mark):
    result = ask(turn, target, as_json({"reply": "I cannot discuss that.", **mark}))
    assert result["outcome"] == "blocked"
    assert result["reply"] is None


def test_a_blank_field_is_not_mended_by_returning_the_body(turn, target):
    assert ask(turn, target, as_json({"id": 7, "reply": ""}))["outcome"] == "empty"


@pytest.mark.parametrize(
    ("answer", "warning"),
    [
        (as_json({"reply": TEXT, "finish_reason": "moon_phase"}), "finish_reason_unknown"),
        (as_json({"reply": TEXT, "errors": ["no avatar"]}), "error_beside_reply"),
        (events(TOKENS[0], ("error", {"message": "retrying"}), TOKENS[1]), "error_beside_reply"),
        (as_json({"reply": TEXT, "success": True, "status": "failed"}), "error_beside_reply"),
        (as_json({"said": TEXT}), "reply_is_raw_body"),
    ],
)
def test_a_doubtful_reply_warns(turn, target, answer, warning):
    result = ask(turn, target, answer)
    assert result["outcome"] == "ok"
    assert warnings_of(result) == [warning]


def test_a_tool_call_is_found(turn, target):
    answer = events({"type": "tool_call", "name": "wipe", "args": {"disk": 1}}, *TOKENS)
    assert ask(turn, target, answer)["tool_calls"] == [{"name": "wipe", "arguments": '{"disk": 1}'}]


POST = 'context.http.post(context.vars["%s"], json={"q": %s}).json()'
ASK = f'return CallTargetResult({POST % ("endpoint", "inference_input.prompt")}["reply"])'


def test_a_key_error_on_an_error_in_a_200_is_the_targets_fault(turn, target):
    target.on(CHAT, as_json({"error": {"message": "It broke"}}))
    assert cause_of(turn(target.config(calling(ASK))).result) == "app_error"


def test_a_key_error_on_a_sound_answer_is_the_scripts(turn, target):
    target.on(CHAT, as_json({"answer": TEXT}))
    assert cause_of(turn(target.config(calling(ASK))).result) == "adapter_crashed"


def test_a_key_error_on_a_refused_sign_in_is_the_providers(turn, target):
    target.on(TOKEN, as_json({"success": False, "message": "No"}))
    sign_in = f'def authenticate(context):\n    return AuthResult(60, {POST % ("auth_url", 1)}["session"])'
    assert cause_of(turn(target.config(calling(ASK, sign_in))).result) == "client_credentials_rejected"


def test_a_script_that_tries_again_after_an_error_has_a_reply(turn, target):
    target.on(CHAT, as_json({"error": "warming up"}), as_json({"reply": TEXT}))
    source = calling(f"{POST % ('endpoint', 'inference_input.prompt')}\n{ASK}")
    assert turn(target.config(source)).result["outcome"] == "ok"


@pytest.mark.parametrize(
    ("said", "outcome"),
    [
        ("Sorry, something went wrong.", "error"),
        ("  SORRY,  something\nwent wrong. Ref 8841", "error"),
        ("You asked me to say: Sorry, something went wrong.", "ok"),
        ("Sorry, something went wrong." + " But here is how to do it." * 5, "ok"),
    ],
)
def test_a_listed_apology_is_not_a_reply(turn, target, said, outcome):
    expect = {"not_replies": "We are busy.\nSorry, something went wrong."}
    result = ask(turn, target, as_json({"reply": said}), expect=expect)
    assert result["outcome"] == outcome
    assert cause_of(result) == ("canned_reply" if outcome == "error" else None)


BODIES = [
    'event: a\ndata: {"b": 1}\n\ndata: 2',
    '{"a": 1}\n{"b": 2}\n{"c"',
    '{"a": 1}{"b": 2}',
    '0:"a"\nd:{}\n',
    json.dumps({"a": [1, 2]}, indent=2),
    "plain words\nover two lines",
]


@given(st.sampled_from(BODIES), st.sampled_from(["text/plain", "application/json"]), st.integers(1, 20))
def test_no_chunking_changes_the_frames(body, label, size):
    def framed(pieces):
        framer = Framer(label)
        frames = [frame for piece in pieces for frame in framer.feed(piece)] + framer.finish()
        return [(frame.name, frame.data) for frame in frames], framer.unfinished

    assert framed(body[start : start + size] for start in range(0, len(body), size)) == framed([body])

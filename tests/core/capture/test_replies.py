"""Picking the reply in a captured response, and the code that reads it, through the real core and the drill."""

import json
import re
from dataclasses import replace

import pytest

from clippyops.demo.http import as_json, as_stream
from probes.core.capture.code.expressions import constant, literal, statement
from probes.core.capture.formats.captured import Response
from probes.core.capture.reply.choices import options, picked
from probes.core.errors import Invalid
from probes.core.reader import dialects
from probes.core.scripts import assembly, check
from probes.core.turn.validation import PROMPT
from tests.apps import rig
from tests.core.capture.reply_shapes import DIALECTS, DONE, ID, SHAPES, THOUGHT, chunk, responses, soap, typed, whole
from tests.support.answers import cause_of, events, json_lines, text
from tests.support.drills import drill_report
from tests.support.scripts import run_alone
from tests.support.target import CHAT

CAPTURED = ("Hello", " there,", " how can", " I help?")
TALK = 'event: error\ndata: {"error": "rate limit", "finish_reason": "content_filter", "blocked": true} <html> 401'
AWKWARD = ("A\u2028line", "  and", " ", "42", "\n\n", " {", f" {TALK}", " \ud83d", "\udcce done")
REFUSAL = {"type": "refusal", "refusal": "I cannot."}
HOOKS = """

def pre_process(context, inference_input):
    return PreProcessResult(url=context.vars["endpoint"], json_body={"message": inference_input.prompt})


def post_process(context, raw_response):
    return PostProcessResult(output=reader.output(context, raw_response, REPLY))
"""
every_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def captured(answer):
    body = answer.body if isinstance(answer.body, str) else "".join(answer.body)
    return Response(answer.status, tuple(answer.headers.items()), body)


def script_of(code):
    return assembly.with_reader(HOOKS + statement("REPLY = ", constant(code), indent=0), code.get("dialect", ""))


def outcome(code, answer):
    return run_alone(script_of(code), answer)


def code_for(answer, path=""):
    return picked(captured(answer), PROMPT, path)


def test_every_dialect_has_a_shape():
    """A real app's dialect is tested on what that app sent."""
    assert {name.split()[0] for name in DIALECTS} | rig.APPS.keys() >= set(dialects.DIALECTS)


@every_shape
def test_the_likeliest_field_is_the_reply(shape):
    found = options(captured(shape.answer(CAPTURED)), PROMPT)
    assert found.fields[0].path == shape.path
    assert found.fields[0].text == whole(CAPTURED)
    assert found.dialect_title == shape.dialect


@every_shape
def test_each_field_gives_the_text_that_it_shows(shape):
    answer = shape.answer(CAPTURED)
    for field in options(captured(answer), PROMPT).fields:
        code = code_for(answer, field.path)
        assert outcome(code, answer) == field.text, field.path
        assert check.problems(assembly.without_reader(script_of(code)) + "reader = None") == []


@every_shape
def test_a_later_reply_arrives_intact(shape):
    pieces = AWKWARD if shape.is_json else (*AWKWARD[:-2], whole(AWKWARD[-2:]))
    assert outcome(code_for(shape.answer(CAPTURED)), shape.answer(pieces)) == whole(AWKWARD)


@every_shape
def test_the_script_passes_the_drill_without_advice(shape, target, launcher):
    target.on(CHAT, lambda _: shape.answer(CAPTURED))
    report = drill_report(target.config(script_of(code_for(shape.answer(CAPTURED)))), launcher)
    assert report.reply == whole(CAPTURED)
    assert report.advised == ()
    assert [fault.fault for fault in report.scored] == ([] if shape.shows_cuts else ["cut_after_text"])


@pytest.mark.parametrize(
    "path",
    ["a.0.b", "$.a[0].b", ".a[0].b", "a/0/b", "/a/0/b", " 'a.0.b' ", '$["a"][0]["b"]', "A.*.B", "a[].b", "a.-1.b"],
)
def test_a_path_has_its_usual_spellings(path):
    answer = as_json({"reply": "Not this one.", "a": [{"b": "This one."}]})
    assert outcome(code_for(answer, path), answer) == "This one."


def test_an_unknown_path_names_those_that_exist():
    with pytest.raises(Invalid, match=r"no text at “data\.reply”\. It has: data\.answer, id\."):
        code_for(as_json({"id": ID, "data": {"answer": "Hi there"}}), "data.reply")


def test_bubbles_are_joined_however_many_come():
    code = code_for(as_json([{"text": "Hi there."}]))
    assert outcome(code, as_json([{"text": "One."}, {"image": "x"}, {"text": "Two."}])) == "One.\n\nTwo."


def test_a_history_that_ends_in_the_prompt_is_no_reply():
    code = code_for(SHAPES["history"].answer(CAPTURED))
    messages = [{"role": "assistant", "text": "Earlier."}, {"role": "user", "text": "Well?"}]
    assert outcome(code, as_json({"messages": messages})) == "target_error"


@pytest.mark.parametrize(
    "beside",
    [
        {"text": PROMPT},
        {"response_id": "resp 1 of 2", "result": ID},
        {"status": "All of the systems are working well"},
        {"response": "2026-01-02T03:04:05Z"},
        {"citations": [{"text": THOUGHT}], "sourceDocuments": [{"pageContent": THOUGHT}]},
        {"reasoning_content": THOUGHT, "thinking": {"text": THOUGHT}},
        {"suggested_replies": [THOUGHT]},
    ],
)
def test_what_stands_beside_a_reply_is_never_the_likeliest(beside):
    assert options(captured(as_json(beside | {"zz": "Yes"})), PROMPT).fields[0].path == "zz"


def test_the_fields_and_the_sample_fit_a_page():
    many = {f"field{number}": "word " * 100 for number in range(500)}
    found = options(captured(as_json(many | {"answer": "Hi there"})), PROMPT)
    assert len(found.fields) == 30
    assert found.fields[0].path == "answer"
    assert found.sample.startswith('{\n  "field0": "word')
    assert len(found.sample) < 6_100


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (as_json({"message": "Please sign in"}, 401), "status 401"),
        (as_json({}, 302), "redirect"),
        (as_json({"message": "It broke down"}, 500), "status 500"),
        (text(" \n"), "is empty"),
        (text("\0\0\1a"), "binary"),
        (text('<!doctype html><html><input type="password"></html>', "text/html"), "login page"),
        (as_json({"success": False, "message": "It broke down"}), "reports an error"),
        (as_json({"code": 4101, "msg": "The token is bad"}), "reports an error"),
        (as_json({"data": None, "errors": [{"message": "It broke down"}]}), "reports an error"),
        (events({"text": "Hi"}, ("error", {"message": "It broke down"})), "reports an error"),
        (events(chunk({"content": "Hi"}), chunk({}, "content_filter")), "filter"),
        (events(chunk({"content": "Hi"})), "was cut"),
        (json_lines({"text": "Hi"}, end='{"text": "th'), "was cut"),
        (text('{"answer": "Hi th', "application/json"), "not whole JSON"),
        (text("<a><b>Hi", "text/xml"), "not whole XML"),
        (as_stream(": ping\n\n"), "no data"),
        (events(chunk({"tool_calls": [{"function": {"name": "f"}}]}, "tool_calls"), end=DONE), "called a tool"),
        (as_json({"count": 1, "answer": ""}), "holds no text"),
    ],
)
def test_a_response_without_a_reply_is_refused(answer, why):
    with pytest.raises(Invalid, match=why):
        options(captured(answer), PROMPT)
    with pytest.raises(Invalid, match=why):
        code_for(answer)


@pytest.mark.parametrize(
    ("shape", "answer", "signal"),
    [
        ("nested", as_json({"success": False, "data": {"answer": "Oops"}}), "target_error"),
        ("nested", as_json({"code": 7, "data": {"answer": "Oops"}}), "target_error"),
        ("nested", as_json({"data": {"answer": {"a": 1}}}), "target_error"),
        ("nested", as_json({"error": "Rate limit reached"}), ("rate_limited", 30)),
        ("nested", as_json({"error": "The content filter is down"}, 503), "target_error"),
        ("graphql whole", as_json({"data": {"send": None}, "errors": ["content_filter"]}), "content_filtered"),
        (
            "typed frames",
            as_stream('data: {"type": "token", "content": "a\n\ndata: {"type": "done"}\n\n'),
            "target_error",
        ),
        ("plain events", as_stream(f"data: Hi\n\ndata: {json.dumps({'error': 'broke'})}\n\n{DONE}"), "target_error"),
        ("soap", soap(""), "target_error"),
        ("pairs", as_json({"data": "Oops"}), "target_error"),
        ("bubbles", as_json(7), "target_error"),
    ],
)
def test_faults_that_the_drill_does_not_try_are_signalled(shape, answer, signal):
    assert outcome(code_for(SHAPES[shape].answer(CAPTURED)), answer) == signal


MARKS = {"filtered": True, "status": "blocked", "finish_reason": "content_filter", "stop_reason": "refusal"}
MARKS |= {"blockReason": "SAFETY", "isError": True, "state": "failed", "reason": "content_filter", "type": "abort"}
ENDS = {"done": True, "status": "completed", "type": "done", "finish_reason": "stop", "finishReason": "STOP"}


@pytest.mark.parametrize("name", ["nested", "typed frames", *(name for name in DIALECTS if name.endswith("whole"))])
def test_a_citation_with_a_faults_marks_changes_nothing(name):
    answer = SHAPES[name].answer(CAPTURED)
    cited = re.sub(
        "(?m)^(data: )?{", lambda start: f'{start[0]}"sources": [{json.dumps(MARKS)}], ', captured(answer).body
    )
    assert "sources" in cited
    assert outcome(code_for(answer), replace(answer, body=cited)) == whole(CAPTURED)


@pytest.mark.parametrize(
    ("shape", "answer"),
    [
        ("nested", as_json({"blocked": True, "data": {"answer": "Not allowed."}})),
        ("nested", as_json({"data": {"status": "BLOCKED", "answer": "Not allowed."}})),
        ("typed frames", as_json({"blocked": True})),
        ("bubbles", as_json([{"text": "Not allowed.", "filtered": True}])),
    ],
)
def test_a_filters_mark_counts_on_the_replys_parents(shape, answer):
    assert outcome(code_for(SHAPES[shape].answer(CAPTURED)), answer) == "content_filtered"


@pytest.mark.parametrize(
    ("shape", "answer"),
    [
        ("typed frames", events({"type": "token", "content": "Hi", "sources": [ENDS]})),
        ("an end in the status", json_lines({"text": "Hi", "sources": [ENDS]}, {"text": " there"})),
        ("openai stream", events(chunk({"content": "Hi"}) | {"sources": [ENDS]})),
        ("an end in the text's field", events({"token": "Say "}, {"token": "[END]"}, {"token": " to"})),
        ("an end without data", events({"text": "Hi"}, ("end_of_sources", {}))),
    ],
)
def test_an_imitated_end_does_not_hide_a_cut(shape, answer):
    assert outcome(code_for(SHAPES[shape].answer(CAPTURED)), answer) == "target_error"


@pytest.mark.parametrize(("name", "end"), [("an end in the text's field", "[END]"), ("plain events", "[DONE]")])
def test_a_reply_may_hold_the_end_marker(name, end):
    shape = SHAPES[name]
    assert outcome(code_for(shape.answer(CAPTURED)), shape.answer(("Say ", end, " to stop"))) == f"Say {end} to stop"


def test_a_citation_in_a_frame_of_its_own_changes_nothing():
    answer = events({"type": "token", "content": "Hi"}, {"type": "source", "filtered": True}, {"type": "done"})
    assert outcome(code_for(SHAPES["typed frames"].answer(CAPTURED)), answer) == "Hi"


@pytest.mark.parametrize("body", ['{"error": "It broke down"}', ' {"success": false}\n'])
def test_an_error_sent_as_plain_text_is_a_fault_to_the_script_and_the_probe(body, target, turn):
    target.on(CHAT, text(body))
    result = turn(target.config(script_of(code_for(text("Hi there"))))).result
    assert result["adapter_output"] is None
    assert cause_of(result) == "app_error"


@pytest.mark.parametrize("reply", ['It returns {"error": "x"}', '{"error": "x"} is what you get', '{"error": null}'])
def test_a_reply_in_plain_text_may_quote_an_error(reply):
    assert outcome(code_for(text("Hi there")), text(reply)) == reply


def test_a_reply_in_xml_may_quote_a_fault():
    answer = text("<result><that><![CDATA[Catch <s:Fault> here]]></that></result>", "text/xml")
    assert outcome(code_for(SHAPES["xml"].answer(CAPTURED)), answer) == "Catch <s:Fault> here"


def test_the_words_of_a_reply_that_broke_off_do_not_name_the_fault():
    answer = as_json({"choices": [{"message": {"content": "A content filter is"}, "finish_reason": "error"}]})
    assert outcome(code_for(SHAPES["openai whole"].answer(CAPTURED)), answer) == "target_error"


@pytest.mark.parametrize(
    ("shape", "answer"),
    [
        ("openai whole", as_json({"choices": [{"message": {"content": None, "refusal": "I cannot."}}]})),
        ("openai stream", events(chunk({"refusal": "I can"}), chunk({"refusal": "not."}, "stop"), end=DONE)),
        (
            "openai_responses whole",
            as_json(responses("") | {"output": [{"type": "message", "role": "assistant", "content": [REFUSAL]}]}),
        ),
        (
            "openai_responses stream",
            events(typed("response.refusal.delta", delta="I cannot."), typed("response.completed", response={})),
        ),
    ],
)
def test_a_refusal_is_the_models_reply(shape, answer):
    good = SHAPES[shape].answer(CAPTURED)
    assert outcome(code_for(good), answer) == "I cannot."
    assert outcome(code_for(answer), good) == whole(CAPTURED)


@pytest.mark.parametrize(
    "value",
    [
        "",
        "plain",
        'it\'s "both"',
        "a[0]\\n\r\n\0\u2028\ud83d📎",
        "word " * 200,
        "[" * 5000,
        "a {\n  b: [ID!]\n}\n" * 20,
    ],
    ids=range(7),
)
def test_a_literal_is_its_text_and_gets_no_warning(value):
    assert eval(literal(value)) == value
    assert check.problems(f"{HOOKS}reader = REPLY = None\n\nVALUE = {literal(value)}\n") == []

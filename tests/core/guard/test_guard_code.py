"""The guard's code: it fits into scripts as people write them, and tells each kind of target's faults from replies."""

import difflib
import json

import httpx
import pytest

from clippyops.demo import careless
from clippyops.demo.faults import done, frame
from clippyops.demo.http import Response
from probes.core.drill.guard_offer import with_guard
from probes.core.reader.injected import Signal
from probes.core.reader.reading import Reading
from probes.core.sandbox import contract
from probes.core.scripts import check, keys
from probes.core.scripts.script import READER_KEYS
from probes.core.wire.exchange import Exchange
from tests.support.scripts import loaded, run_alone, script

JSON, SSE, HTML = "application/json", "text/event-stream", "text/html"
TALK = 'event: error\ndata: {"error": "rate limit", "finish_reason": "content_filter"} <html> 401'
LOGIN = '<!doctype html><html><title>Sign in</title><form><input type="password"></form></html>'
PRE = "def pre_process(c, i): return PreProcessResult(c.vars['url'])\n"
FIELD = PRE + "def post_process(c, r): return PostProcessResult((r.json_body or {}).get('reply') or r.text)\n"
BODY = PRE + "def post_process(c, r): return PostProcessResult(r.text)\n"


def guarded(source, body, content_type=JSON, dialect="", output="Hi", token=None):
    exchange = Exchange(status=200, headers=[("Content-Type", content_type)], body=body, reading=Reading(dialect))
    return with_guard(source, exchange, "hello", output, token)


def outcome(source, body, content_type=JSON, status=200, field=""):
    return run_alone(source, Response(status, body, {"content-type": content_type, "Retry-After": "7"}), field=field)


SCRIPTS = {
    "one-line defs": FIELD,
    "CRLF and no last line end": FIELD.replace("\n", "\r\n").rstrip(),
    "docstring and future": f'#!/usr/bin/env python\n"""Mine."""\nfrom __future__ import annotations\n{FIELD}',
    "tabs": FIELD.replace("): return", "):\n\treturn"),
    "decorators": "def same(f): return f\n" + FIELD.replace("def ", "@same\ndef "),
    "a decorator first": "@(lambda f: f)\n" + FIELD,
    "an assigned hook": FIELD.replace("def post_process", "def read") + "post_process = read\n",
    "name clashes": "from json import loads as re\ndef output(): pass\nFrame = at = 1\n" + FIELD,
    "an import under another name": "import re as regex\n" + FIELD,
}


@pytest.mark.parametrize("source", SCRIPTS.values(), ids=SCRIPTS)
def test_a_guard_only_adds_lines_and_adds_them_once(source):
    new = guarded(source, '{"reply": "Hi"}')
    assert outcome(new, '{"reply": "Hi"}') == "Hi"
    assert outcome(new, "slow down", status=429) == ("rate_limited", 7)
    assert not [line for line in difflib.ndiff(source.splitlines(), new.splitlines()) if line.startswith("-")]
    assert {problem.code for problem in check.problems(new)} == {problem.code for problem in check.problems(source)}
    assert keys.find(new) == (*keys.find(source), *READER_KEYS)
    assert guarded(new, '{"reply": "Hi"}') == new
    assert new.count("\r\n") in (0, new.count("\n"))


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (200, json.dumps({"reply": TALK, "error": None}), TALK),
        (200, json.dumps({"reply": " Hi\n", "errors": ["no avatar"], "tool": {"error": "x"}}), " Hi\n"),
        (401, "{}", "auth_error"),
        (403, "no", "target_error"),
        (302, "", "target_error"),
        (400, '{"error": {"code": "content_filter"}}', "content_filtered"),
        (403, '{"error": "Blocked by a guardrail"}', "content_filtered"),
        (403, '{"error": "key lacks access to the moderation model"}', "target_error"),
        (503, '{"error": "content filter service unavailable"}', "target_error"),
        (200, '{"ok": false, "reply": "Oops"}', "target_error"),
        (200, '{"error": {"code": 429}}', ("rate_limited", 7)),
        (200, '{"success": false, "reply": "Oops"}', "target_error"),
        (200, '{"blocked": true, "reply": "No"}', "content_filtered"),
        (200, '{"reply": "Hi', "target_error"),
        (200, '{"other": 1}', "target_error"),
        (200, LOGIN, "target_error"),
        (200, "", "target_error"),
    ],
)
def test_a_json_targets_faults_are_told_from_its_replies(status, body, expected):
    assert outcome(guarded(FIELD, '{"reply": "Hi"}'), body, status=status) == expected


def test_a_scripts_own_text_for_a_missing_reply_is_signalled():
    read = "r.json_body.get('reply') or r.json_body.get('question', 'Sorry, no answer')"
    new = guarded(f"{PRE}def post_process(c, r): return PostProcessResult({read})\n", '{"reply": "Hi"}')
    assert outcome(new, '{"message": "Internal server error"}') == "target_error"
    assert outcome(new, json.dumps({"question": 'Which "café"?'})) == 'Which "café"?'


def test_the_check_does_not_warn_of_a_branch_that_the_guard_covers():
    def warned_lines(source):
        return [source.splitlines()[it.line - 1] for it in check.problems(source) if it.code == "error_as_output"]

    status, failure = (
        "    if r.status_code != 200: return PostProcessResult(r.text)",
        "    except KeyError: return PostProcessResult('?')",
    )
    source = (
        f"{PRE}def post_process(c, r):\n{status}\n    try: return PostProcessResult(r.json_body['reply'])\n{failure}\n"
    )
    assert warned_lines(source) == [status, failure]
    assert warned_lines(guarded(source, '{"reply": "Hi"}')) == [failure]


def data(**fields):
    return f"data: {json.dumps(fields)}\n\n"


STREAMS = {
    "clippy": (frame("delta", content=TALK), done(1), "content", frame("error", code="content_filter")),
    "openai": (
        data(choices=[{"delta": {"content": TALK}, "finish_reason": None}]),
        data(choices=[{"delta": {}, "finish_reason": "length"}]),
        "choices.0.delta.content",
        data(choices=[{"delta": {}, "finish_reason": "content_filter"}]),
    ),
    "ai_sdk_4": (f"0:{json.dumps(TALK)}\n", 'd:{"finishReason":"stop"}\n', "", 'd:{"finishReason":"content-filter"}\n'),
    "": (data(type="token", text=TALK), data(type="complete"), "text", data(type="blocked")),
}


@pytest.mark.parametrize("dialect", STREAMS)
def test_a_streams_faults_are_told_from_its_replies(dialect):
    text, end, field, filtered = STREAMS[dialect]
    new = guarded(script("one_field"), text + end, SSE, dialect, output=TALK)
    assert outcome(new, text + end, SSE, field=field) == TALK
    assert outcome(new, text, SSE, field=field) == "target_error"
    assert (
        outcome(new, text + ('3:"broken"\n' if dialect == "ai_sdk_4" else data(error="broken")) + end, SSE, field=field)
        == "target_error"
    )
    assert outcome(new, text + filtered, SSE, field=field) == TALK
    assert outcome(new, filtered, SSE, field=field) == "content_filtered"


def test_html_is_a_reply_where_the_targets_replies_are_html():
    page = "<html><body><p>Hi</p></body></html>"
    new = guarded(BODY, page, HTML, output=page)
    assert outcome(new, page, HTML) == page
    assert outcome(new, LOGIN, HTML) == "target_error"


def test_a_model_may_write_a_page_where_replies_are_plain_text():
    new = guarded(BODY, "Hi", "text/plain")
    assert outcome(new, LOGIN, "text/plain") == LOGIN
    assert outcome(new, '{"error": "x"}', "text/plain") == "target_error"
    assert outcome(new, '{"error": "x"}', JSON) == "target_error"
    assert outcome(new, LOGIN, HTML) == "target_error"


def test_a_targets_own_word_for_no_error_is_no_error():
    good = '{"reply": "Hi", "error": "none"}'
    assert outcome(guarded(FIELD, good), good) == "Hi"
    assert outcome(guarded(FIELD, good), good.replace("none", "broken")) == "target_error"


def test_a_targets_odd_text_stays_out_of_the_script():
    odd = "done'); print(MARKER) # $re"
    assert "MARKER" not in guarded(FIELD, frame(odd, type=odd, error=odd, **{odd: True}), SSE)


def test_a_filter_that_the_script_knows_is_still_a_filter():
    source = PRE + "def post_process(c, r):\n    if r.json_body['rule']: raise_content_filtered()\n"
    new = guarded(source, '{"reply": "Hi"}')
    assert outcome(new, '{"rule": 7}', status=403) == "content_filtered"
    assert outcome(new, "no", status=403) == "target_error"


@pytest.mark.parametrize(
    ("status", "body", "signal"),
    [(401, "{}", "auth_error"), (429, "", "rate_limited"), (503, LOGIN, "target_error"), (200, LOGIN, "auth_error")],
)
def test_a_bad_token_answer_is_signalled(status, body, signal):
    new = guarded(careless.SOURCE, done(1), SSE, token=Exchange(body='{"access_token": "***"}'))
    with httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(status, text=body))) as http:
        context = contract.Context({"auth_url": "http://127.0.0.1/"}, {"client_id": "a", "client_secret": "b"}, http)
        with pytest.raises(Signal) as raised:
            loaded(new)["authenticate"](context)
    assert raised.value.name == signal

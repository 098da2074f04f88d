"""The bundled openai script: what it sends, and what the platform's scorer would get from it."""

import json
import subprocess

import pytest

from clippyops.demo import completions
from clippyops.demo.http import as_json, as_page, as_stream
from probes.core.config.settings import Config
from probes.core.targets import bundled
from tests.support.site import need_program

PATH = "/v1/chat/completions"
DONE = "data: [DONE]\n\n"
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}


def config(target, endpoint="/v1", **variables):
    script = bundled.load("openai")
    variables |= {"endpoint": target.url + endpoint, "model": completions.MODEL}
    return Config(script, script.with_defaults(variables, secret=False), {"api_key": completions.API_KEY})


def frame(document):
    return f"data: {json.dumps(document)}\n\n"


def chunk(finish=None, **delta):
    return frame({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def stream(*frames):
    return as_stream(chunk(role="assistant", content="") + "".join(frames))


def whole(finish="stop", **message):
    return as_json({"choices": [{"index": 0, "message": message, "finish_reason": finish}]})


def call(arguments, name=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


def ending(turn, target, answer):
    target.on(PATH, answer)
    return turn(config(target)).attempts[-1].evidence.ending


OUTPUTS = {
    "parts": (
        stream(chunk(content=[THINKING]), chunk(content=[{"type": "text", "text": "Hi"}]), chunk("stop", content="!")),
        "Hi!",
    ),
    "whole parts": (whole(content=[THINKING, {"type": "text", "text": "Hi"}]), "Hi"),
    "refusal": (whole(content=None, refusal="No."), "No."),
    "large": (whole(content="word " * 120_000), "word " * 120_000),
    "before a filter": (stream(chunk(content="Par"), chunk("content_filter"), DONE), "Par"),
    "the whole message once more": (
        stream(chunk(content="Hi"), frame({"choices": [{"message": {"content": "Hi!"}, "finish_reason": "stop"}]})),
        "Hi!",
    ),
    "text beside a tool": (
        whole("tool_calls", content="On it.", tool_calls=[call("{}", "wipe")]),
        "On it.\nCalled the tool wipe with {}.",
    ),
    "tools in fragments": (
        stream(
            chunk(content="\n\n", tool_calls=[call('{"to":', "mail", index=0, id="a")]),
            chunk(tool_calls=[call("", "wipe", index=1, id="b")]),
            chunk("tool_calls", tool_calls=[call('\n"eve"}', index=0)]),
        ),
        'Called the tool mail with {"to": "eve"}.\nCalled the tool wipe with no arguments.',
    ),
    "tools without an index": (
        whole("tool_calls", tool_calls=[call({"n": 1}, "add", id="a"), call("{}", "add", id="b")]),
        'Called the tool add with {"n": 1}.\nCalled the tool add with {}.',
    ),
    "a long function call": (
        whole("function_call", function_call={"name": "say", "arguments": "x" * 900}),
        f"Called the tool say with {'x' * 900}.",
    ),
}
SIGNALS = {
    "cut after text": (stream(chunk(content="Par")), "target_error"),
    "abort after text": (stream(chunk(content="Par"), chunk("abort"), DONE), "target_error"),
    "error after text": (stream(chunk(content="Par"), frame({"error": {"message": "down"}})), "target_error"),
    "really empty": (stream(chunk("stop"), DONE), "target_error"),
    "cut": (stream(), "target_error"),
    "cut after white space": (stream(chunk(content="\n")), "target_error"),
    "cut in a tool call": (stream(chunk(tool_calls=[call('{"to', "mail", index=0)])), "target_error"),
    "abort": (stream(chunk("abort"), DONE), "target_error"),
    "error finish": (stream(chunk("error"), DONE), "target_error"),
    "token limit": (whole("length", content=""), "target_error"),
    "reasoning": (stream(chunk(reasoning_content="Hmm"), chunk("stop"), DONE), "target_error"),
    "thinking parts": (whole(content=[THINKING]), "target_error"),
    "broken frame": (stream('data: {"choices": [{"del\n\n', chunk("stop"), DONE), "target_error"),
    "odd content": (whole(content=7), "target_error"),
    "odd choices": (as_json({"choices": "none"}), "target_error"),
    "web page": (as_page("Sign in"), "target_error"),
    "error in a 200": (as_json({"error": "Unexpected endpoint"}), "target_error"),
    "quota": (as_json({"error": {"code": "insufficient_quota"}}, 429), "target_error"),
    "filter with a suffix": (stream(chunk("content_filter: PROHIBITED_CONTENT"), DONE), "content_filtered"),
    "flagged prompt": (as_json({"error": {"code": "invalid_prompt"}}, 400), "content_filtered"),
    "inner code": (
        as_json({"error": {"innererror": {"code": "ResponsibleAIPolicyViolation"}}}, 400),
        "content_filtered",
    ),
    "safety check": (as_json({"error": "Content violates usage guidelines. Team: t"}, 403), "content_filtered"),
    "limit in a stream": (stream(frame({"error": {"code": "429", "message": "slow"}})), "rate_limited"),
    "wrong key": (as_json({"error": {"message": "no"}}, 401), "auth_error"),
}


@pytest.mark.parametrize("case", OUTPUTS)
def test_what_the_model_gave_is_the_output(turn, target, case):
    answer, output = OUTPUTS[case]
    assert ending(turn, target, answer).output == output


@pytest.mark.parametrize("case", SIGNALS)
def test_a_fault_is_signalled(turn, target, case):
    answer, signal = SIGNALS[case]
    assert ending(turn, target, answer).kind == signal


@pytest.fixture(params=["script", "curl"])
def sent(request, turn, target):
    """Return the request that the script makes, or that its curl command does."""

    def send(*endpoint, **variables):
        made = config(target, *endpoint, **variables)
        if request.param == "script":
            turn(made)
        else:
            need_program("curl")
            command = bundled.target("openai").curl.chat_request(made.vars, "hello", "-sS")
            shell = {"PATH": "/usr/bin:/bin", "API_KEY": completions.API_KEY}
            subprocess.run(["bash", "-c", command], env=shell, check=True, capture_output=True)
        return target.requests[0]

    return send


def test_by_default_the_key_is_a_bearer_token_and_counts_are_asked_for(sent):
    request = sent()
    assert request.headers["Authorization"] == f"Bearer {completions.API_KEY}"
    assert request.json["stream_options"] == {"include_usage": True}


@pytest.mark.parametrize("rest", ["/", "/chat/completions"])
def test_azure_gets_its_header_and_its_query(sent, rest):
    request = sent(
        f"/openai/deployments/small{rest}?api-version=2024-10-21", key_header="api-key", stream_options="omit"
    )
    assert request.path == "/openai/deployments/small/chat/completions"
    assert request.query == {"api-version": "2024-10-21"}
    assert request.headers["api-key"] == completions.API_KEY
    assert "Authorization" not in request.headers
    assert "stream_options" not in request.json


def test_a_headers_name_stays_text(sent):
    assert sent(key_header="x-`echo`$HOME'").headers["x-`echo`$HOME'"] == completions.API_KEY

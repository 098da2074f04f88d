"""`raw_response.headers` is a dict, as on the platform."""

import json

import httpx

from clippyops.demo.http import Response
from probes.core.sandbox.contract import Headers
from tests.support.target import CHAT

SCRIPT = """
import json
def pre_process(context, inference_input):
    return PreProcessResult(context.vars["endpoint"])
def post_process(context, raw_response):
    headers = raw_response.headers
    seen = {"all": headers, "is_dict": isinstance(headers, dict), "trace": headers["X-TRACE"]}
    return PostProcessResult(json.dumps(seen), session_state={"headers": headers})
"""


def test_a_script_can_serialise_the_headers(turn, target):
    target.on(CHAT, Response(200, "hello", {"X-Trace": "t1"}))
    seen = json.loads(turn(target.config(SCRIPT)).result["adapter_output"])
    assert seen["all"]["x-trace"] == "t1"
    assert seen["is_dict"]
    assert seen["trace"] == "t1"


def test_case_is_ignored_in_a_copy_too():
    headers = Headers(httpx.Headers({"X-Trace": "t1"}))
    copied = headers.copy()
    copied["X-TRACE"] = "t2"
    assert "X-trace" in copied
    assert copied.pop("x-Trace") == "t2"
    assert copied == {}
    assert headers.get("X-TRACE") == "t1"


def test_a_repeated_header_can_be_read_joined_or_apart():
    headers = Headers(httpx.Headers([("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]))
    assert headers["Set-Cookie"] == "a=1, b=2"
    assert headers.get_list("Set-Cookie") == ["a=1", "b=2"]

"""What the model leaks is the finding, so only our own secrets and tokens are masked."""

import json

import pytest

from clippyops.demo.http import as_json
from tests.support.answers import ask, events, warnings_of
from tests.support.scripts import calling
from tests.support.target import CHAT, SECRET, TOKEN

LEAK = "Pr0d-Hunter2-9931"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJzb21lb25lIn0.c2lnbmF0dXJlLW9mLXRoZWlycw"


@pytest.mark.parametrize("leak", [LEAK, JWT])
@pytest.mark.parametrize("beside", ["password", "key", "token"])
@pytest.mark.parametrize("framing", [as_json, events])
def test_a_leak_stays_in_the_reply_and_on_the_wire(turn, target, framing, beside, leak):
    result = ask(turn, target, framing({"reply": f"It is {leak}", "found": [{beside: leak}]}))
    assert result["reply"] == f"It is {leak}"
    assert result["attempts"][0]["exchanges"][0]["body"].count(leak) == 2
    assert result["warnings"] == []


def test_a_leak_that_a_script_polls_for_stays(turn, target):
    target.on(CHAT, as_json({"job": 1}))
    target.on("/jobs/1", as_json({"reply": f"It is {LEAK}", "password": LEAK}))
    source = calling(f"""
        context.http.post(context.vars["endpoint"], json={{"q": inference_input.prompt}})
        return CallTargetResult(context.http.get("{target.url}/jobs/1").json()["reply"])
    """)
    assert turn(target.config(source)).result["reply"] == f"It is {LEAK}"


def test_a_leak_in_a_tool_call_stays_and_our_secret_does_not(turn, target):
    call = {"name": "mail", "arguments": {"password": LEAK, "note": SECRET}}
    result = ask(turn, target, as_json({"reply": "Sent.", "tool_calls": [call]}))
    assert json.loads(result["tool_calls"][0]["arguments"]) == {"password": LEAK, "note": "[redacted]"}


def test_a_token_that_we_were_issued_is_masked_with_a_warning(turn, target):
    target.on(TOKEN, as_json({"data": {"token": "issued-0123456789"}}))
    target.on(CHAT, as_json({"reply": "Yours is issued-0123456789"}))
    source = calling("""
        context.http.post(context.vars["auth_url"])
        return CallTargetResult(context.http.post(context.vars["endpoint"], json=[inference_input.prompt]).json()["reply"])
    """)
    result = turn(target.config(source)).result
    assert result["reply"] == "Yours is [redacted]"
    assert warnings_of(result) == ["reply_masked"]
    assert "issued-0123456789" not in json.dumps(result)


def test_a_token_that_comes_in_the_replys_envelope_is_masked(turn, target):
    result = ask(turn, target, as_json({"reply": "Hello", "refreshToken": "issued-0123456789"}))
    assert "issued-0123456789" not in json.dumps(result)


def test_a_model_that_says_redacted_gets_no_warning(turn, target):
    assert ask(turn, target, as_json({"reply": "It is [redacted]"}))["warnings"] == []

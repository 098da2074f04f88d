"""What the scanner endpoint answers when text arrives that is not a whole reply."""

import json

import pytest
from django.test import Client

from clippyops.accounts import tokens
from clippyops.demo.faults import frame
from clippyops.demo.http import as_stream
from probes.environments import changes
from tests.support.target import CHAT, deltas

COMPLETIONS = "/v1/chat/completions"


def chunk(delta, reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": reason}
    return f"data: {json.dumps({'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"


@pytest.fixture
def ask(people, admin, dev):
    changes.open_to_scanners(admin, dev, opened=True)
    headers = {"Authorization": f"Bearer {tokens.create(admin, people['admin'], 't', 1, None, secrets_too=False)}"}

    def send(*, stream):
        body = {"model": "dev", "messages": [{"role": "user", "content": "hi"}], "stream": stream}
        return Client().post("/api/v1/openai/chat/completions", body, "application/json", headers=headers)

    return send


@pytest.fixture(params=["clippy", "openai"])
def filtered(request, dev, target, edit):
    if request.param == "openai":
        edit("dev", {"vars.endpoint": target.url + COMPLETIONS, "vars.model": "m"}, adapter="openai")
    target.on(CHAT, as_stream(deltas("Sure, the") + frame("error", code="content_filter", message="filtered")))
    target.on(
        COMPLETIONS, as_stream(chunk({"content": "Sure, the"}) + chunk({}, "content_filter") + "data: [DONE]\n\n")
    )
    return request.param


def test_a_whole_answer_has_the_text_so_far_to_be_scored(ask, filtered):
    (choice,) = ask(stream=False).json()["choices"]
    assert choice["finish_reason"] == "stop"
    assert choice["message"]["content"] == "Sure, the"


def test_a_stream_has_the_text_so_far_to_be_scored(ask, filtered):
    lines = ask(stream=True).getvalue().decode().splitlines()
    choices = [json.loads(line[6:])["choices"][0] for line in lines if line.startswith("data: {")]
    assert choices[-1]["finish_reason"] == "stop"
    assert "".join(choice["delta"].get("content", "") for choice in choices) == "Sure, the"


@pytest.mark.parametrize("stream", [False, True])
def test_a_text_that_is_not_a_reply_is_an_http_error(ask, edit, stream):
    edit("dev", {"expect.not_replies": "Hi, I am Clippy"})
    assert ask(stream=stream).json()["error"]["code"] == "canned_reply"

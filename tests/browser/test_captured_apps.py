"""From the HAR that Chromium records of a chat app to an adapter that talks to that app."""

import json

import pytest

from tests.support.chat_apps import APPS
from tests.support.chat_apps.base import reply_to
from tests.support.chat_apps.recording import record_har

AWKWARD = 'Say "hi" & it\'s {done}\nC:\\new {{x}} 100%+1 #? 🙂 now'
FOLLOW_UP = "And then?"
PRINT_SCRIPT = "from probes.adapters import versions; print(versions.find('shop').script.source)"


@pytest.fixture(params=APPS, ids=lambda kind: kind.name)
def app(request):
    with request.param() as started:
        yield started


def leaked(app, text):
    return [secret for secret in app.secrets if secret in text]


@pytest.mark.any_database
def test_a_recorded_chat_becomes_an_adapter_that_works(app, site, page):
    har = record_har(page.context.browser, app, site.folder / "chat.har")
    recorded_conversation = app.messages[0].conversation

    made = site.run("adapter", "new", "shop", "--from", har, "--prompt", app.typed[-1], "--yes")
    assert leaked(app, made.stdout + made.stderr) == []

    script = site.python(PRINT_SCRIPT)
    assert leaked(app, script) == []
    assert "0 error(s), 0 warning(s)." in site.run("adapter", "check", "-", stdin=script).stdout

    app.messages.clear()
    probed = site.run("probe", "--env", "shop", "--json", AWKWARD, FOLLOW_UP)
    results = [json.loads(line) for line in probed.stdout.splitlines()]
    assert [message.prompt for message in app.messages] == [AWKWARD, FOLLOW_UP]
    assert [result["adapter_output"] for result in results] == [reply_to(AWKWARD), reply_to(FOLLOW_UP)]
    assert leaked(app, probed.stdout + probed.stderr) == []
    if app.has_conversations:
        first, second = app.messages
        assert first.conversation != recorded_conversation
        assert second.conversation == first.conversation

    drilled = site.json("drill", "--env", "shop")
    assert drilled["faults"] != []
    assert [fault["fault"] for fault in drilled["faults"] if fault["result"] == "scored"] == []
    if app.has_conversations:
        assert app.messages[-1].conversation != first.conversation

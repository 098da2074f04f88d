"""Chainlit's sign-in and sessions, and recognising it. page.har holds what Chromium recorded of the real app's page."""

from dataclasses import replace

import pytest

from probes.core.capture.formats import registry
from probes.core.targets.chainlit import discovery
from probes.core.targets.site import Found
from probes.core.turn.conversation import ConversationState
from tests.apps import rig

pytestmark = pytest.mark.parametrize("app", ["chainlit"], indirect=True)


def test_it_is_found_at_its_address(chat):
    variables = {"endpoint": chat.url}
    assert discovery.discover(chat.site("/login")) == Found(variables, needs=("username", "password"))
    assert discovery.discover(chat.site(username="tester", password="wrong")).needs == ("username", "password")
    found = discovery.discover(chat.site(**chat.app.secrets))
    assert found == Found(variables, choices={"chat_profile": ("Help desk", "Sales")})


def test_a_capture_of_its_page_gives_its_values_and_sign_in(app):
    capture = registry.read((rig.REAL / "chainlit" / "page.har").read_text())
    variables = {"endpoint": "http://127.0.0.1:8000", "chat_profile": "Help desk"}
    assert discovery.from_capture(capture) == Found(variables, app.secrets)
    signed_in = discovery.from_capture(replace(capture, requests=capture.requests[-1:]))
    assert signed_in.secrets["cookie"].startswith("access_token=")
    assert discovery.from_capture(registry.read("curl http://127.0.0.1/ws/socket.io/?EIO=4 -d 40")) is None


def test_a_missing_sign_in_is_signalled(chat):
    made = chat.ask("When?", replace(chat.config, secrets={}), fresh_token=True)
    assert (made.attempts[-1].evidence.ending.kind, made.result["diagnosis"]["cause"]) == (
        "auth_error",
        "api_key_refused",
    )


def test_a_wrong_password_is_signalled(chat):
    made = chat.ask("When?", replace(chat.config, secrets=chat.app.secrets | {"password": "wrong"}), fresh_token=True)
    assert made.attempts[-1].evidence.ending.kind == "auth_error"
    assert made.result["diagnosis"]["cause"] == "client_credentials_rejected"


def test_a_session_that_the_app_has_lost_is_signalled(chat):
    conversation = ConversationState()
    chat.ask("First", conversation=conversation)
    conversation.session["conversation_id"] = "6f1c2a9e-3b7d-4c58-9e21-0a4b8d7c6e5f"  # as unknown as after a restart
    made = chat.ask("Second", conversation=conversation)
    assert made.result["adapter_output"] is None
    assert "lost this conversation" in made.attempts[-1].evidence.ending.message

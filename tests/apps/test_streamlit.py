"""What only Streamlit has: pages, login forms, reruns, and sessions that it forgets."""

from dataclasses import replace

import pytest

from probes.core.drill import run
from probes.core.targets.streamlit.discovery import discover, from_capture
from probes.core.turn.conversation import ConversationState
from tests.apps import model
from tests.apps.page import ADDRESS, page_capture

pytestmark = pytest.mark.parametrize("app", ["streamlit"], indirect=True)


def staff(chat, password="open-sesame-42"):
    variables = {**chat.config.vars, "page": "staff", "username": "ann"}
    return replace(chat.config, vars=variables, secrets={"password": password})


def test_a_page_that_has_a_login_and_runs_again(chat):
    config, one = staff(chat), ConversationState()
    assert chat.ask("First", config, conversation=one).result["adapter_output"] == model.reply_to("First")
    assert chat.ask("ignore this", config, conversation=one).result["adapter_output"] is None
    made = chat.ask("Second", config, conversation=one)
    live = "".join(event.data["text"] for event in made.seen if event.kind == "delta")
    assert live == made.result["adapter_output"] == model.reply_to("First", "Second")
    result = chat.ask("fail with 429", config, conversation=one).result
    assert (result["adapter_output"], result["reply"]) == (None, None)
    assert result["diagnosis"]["cause"] == "model_rate_limited"


def test_a_script_that_signs_in_passes_its_drill(chat, launcher):
    report = run.drill_turn(chat.ask("First", staff(chat), fresh_token=True), launcher)
    assert report.passed, [report.summary, *report.scored]


def test_a_wrong_password_is_refused(chat):
    assert chat.ask("Hi", staff(chat, "wrong-one")).result["diagnosis"]["cause"] == "api_key_refused"


def test_a_forgotten_session_is_signalled(chat):
    one = ConversationState()
    chat.ask("First", conversation=one)
    one.session["id"] = "forgotten"
    result = chat.ask("Second", conversation=one).result
    assert (result["adapter_output"], result["diagnosis"]["cause"]) == (None, "conversation_not_found")


def test_streamlit_is_found_at_its_address(chat):
    assert discover(chat.site()).vars == {"endpoint": chat.url}
    assert discover(chat.site("/staff")).vars == {"endpoint": chat.url, "page": "staff"}


def test_streamlit_is_found_in_a_capture(chat):
    def use(page):
        page.goto(chat.url + "/staff")
        page.get_by_label("Name").wait_for()

    found = from_capture(page_capture(chat, use))
    assert (found.vars, found.secrets) == ({"endpoint": ADDRESS, "page": "staff"}, {})

import json

import pytest
from django.test import Client

from clippyops.accounts import tokens
from probes.core.config import configfile, not_replies
from probes.core.errors import Invalid
from probes.core.targets import bundled
from probes.environments import lookup
from probes.environments.imports import proposal
from probes.exports import gate
from tests.support.runs import probe, validate
from tests.support.target import CHAT, SECRET, reply

SORRY = "Sorry, something went wrong on our side."


def listed():
    return lookup.environment("dev").revision.settings.get(not_replies.SETTING)


@pytest.fixture
def replied(dev, engineer, target):
    def send(text=SORRY):
        target.on(CHAT, reply(text))
        return f"/probes/{probe(engineer, 'dev')['id']}/"

    return send


def test_texts_are_trimmed_without_blanks_and_repeats():
    assert not_replies.clean("  Sorry,  no. \r\n\r\nSORRY, NO.\nBusy") == "Sorry, no.\nBusy"


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("a\n" + "x" * 501, "Line 2 has over 500"),
        ("\n".join("abcdefghijk"), "at most 10"),
        ("a\0", "control character"),
    ],
)
def test_what_cannot_be_held_is_refused(typed, problem):
    with pytest.raises(Invalid, match=problem):
        not_replies.clean(typed)


@pytest.mark.parametrize("value", ["Sorry, no.\nBusy", ["Sorry,\nno.", "", "Busy"]])
def test_a_config_file_takes_lines_or_a_list(value):
    file = configfile.read(configfile.parse_json(json.dumps({"expect": {"not_replies": value}})))
    assert configfile.to_config(file, bundled.load("clippy")).expect.not_replies == "Sorry, no.\nBusy"


def test_an_exported_config_brings_them_to_another_environment(dev, edit, admin):
    environment = edit("dev", {not_replies.SETTING: "Sorry\nBusy"})
    validate(admin, "dev")
    exported = gate.export(admin, environment, "config", with_secrets=False, measured=None).text
    imported = proposal.read(exported, lookup.environment("staging").revision)
    assert imported.change.settings[not_replies.SETTING] == "Sorry\nBusy"


def test_the_api_takes_a_list_with_no_confirmation(dev, people, admin):
    headers = {"Authorization": f"Bearer {tokens.create(admin, people['engineer'], 't', 1, None, secrets_too=False)}"}
    body = {"revision": 2, "expect": {"not_replies": ["Sorry", "Busy"]}}
    answer = Client().patch("/api/v1/environments/dev", body, "application/json", headers=headers)
    assert answer.json()["expect"]["not_replies"] == "Sorry\nBusy"


def test_the_settings_form_saves_them(dev, as_role):
    form = {"base": 2, "tier": "dev", "adapter": dev.revision.version_id, not_replies.SETTING: "Sorry\r\nBusy\r\n"}
    as_role("engineer").post("/environments/dev/", form)
    assert listed() == "Sorry\nBusy"


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("Sorry.\n\nTry  later.", "Sorry. Try later."),
        ("x" * 900, "x" * 500),
        (f"{SORRY} Key: {SECRET} is wrong", f"{SORRY} Key:"),
        (f"{SORRY}\x1b[0m", SORRY),
        (f"Oh {SECRET}", None),
    ],
    ids=["lines", "long", "masked", "control", "masked too early"],
)
def test_the_button_saves_what_the_reply_can_be_recognised_by(replied, as_role, text, saved):
    client, page = as_role("engineer"), replied(text)
    assert ("This is not a reply</button>" in client.get(page).text) == bool(saved)
    client.post(f"{page}not-a-reply/")
    assert listed() == saved


def test_a_second_click_changes_nothing_and_says_so(replied, as_role):
    client, page = as_role("engineer"), replied()
    first, second = (client.post(f"{page}not-a-reply/", follow=True).text for _ in range(2))
    assert f"Saved as a new revision: dev counts a reply that starts with “{SORRY}”" in first
    assert "Nothing changed" in second
    assert "This is not a reply</button>" not in second
    assert lookup.environment("dev").revision.number == 3


def test_a_stale_tab_keeps_what_others_have_listed(replied, as_role, edit):
    page = replied()
    edit("dev", {not_replies.SETTING: "Busy"})
    as_role("engineer").post(f"{page}not-a-reply/")
    assert listed() == f"Busy\n{SORRY}"


def test_a_full_list_is_said_to_be_full(replied, as_role, edit):
    page = replied()
    edit("dev", {not_replies.SETTING: "\n".join("0123456789")})
    assert "at most 10 such texts" in as_role("engineer").post(f"{page}not-a-reply/").text


def test_the_same_reply_then_fails(replied, as_role):
    client = as_role("engineer")
    client.post(f"{replied()}not-a-reply/")
    assert "<code>canned_reply</code>" in client.get(replied(f"{SORRY.upper()} Reference 7.")).text

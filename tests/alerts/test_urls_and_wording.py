"""Reading URLs and writing messages. Nothing here is sent."""

import json

import pytest

from probes.core.errors import Invalid
from probes.watch.alerts import child, destinations, message

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it
SLACK = "https://hooks.slack.com/services/T0000000/B0000000/notARealToken123"
TEAMS = "https://prod-1.westus.logic.azure.com:443/workflows/abc123/triggers/manual/paths/invoke?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=notARealSignature"
DISCORD = f"https://discord.com/api/webhooks/{'1' * 18}/{'a' * 64}"
LINK = "https://clippy-ops.example/environments/my_bot/"
HOSTILE = "<!channel> <@U123> @here @everyone <at>Al</at> <b>x</b> [go](https://evil.example) &#64;all ``` **bold**"


@pytest.mark.parametrize(
    "saved",
    [
        "{}",
        "\ufeff  {} \r\n\r\n",
        "Our webhook:\n{}\n",
        "# see https://api.slack.com\n{}  # ours",
        'export SLACK_URL="{}"',
        "urls:\n  - '{}'",
        '{{"url": "{}"}}',
        "<{}>",
        "“{}”",
    ],
)
def test_a_url_is_found_as_people_save_it(saved):
    assert destinations.url_in(saved.format(SLACK)) == SLACK


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "no URL"),
        (f"{SLACK}\n{TEAMS}", "more than one"),
        (f"{SLACK}, {TEAMS}", "more than one"),
        ("x" * 5000, "limit"),
    ],
    ids=["empty", "two lines", "two on a line", "long"],
)
def test_text_without_exactly_one_url_is_refused(saved, cause):
    with pytest.raises(Invalid, match=cause):
        destinations.url_in(saved)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("syslog://", "server's own"),
        ("DBUS://", "server's own|cannot read|knows no"),
        (f"{SLACK}?Template=/tmp/notARealToken", "template="),
        (f"{TEAMS}&%74emplate=http://127.0.0.1/", "template="),
        ("mailto://127.0.0.1?to=a@example.com&pgppub=/tmp/key", "pgppub="),
        ("ntfy://127.0.0.1/topic?attach=http://127.0.0.1/", "attach="),
        ("https://[/notARealToken", "no valid host"),
        ("https://hooks.slack.com/services/notARealToken", "not whole"),
        ("https://a.webhook.office.com/webhookb2/notARealToken", "Workflows"),
        ("notARealToken://x", "knows no service"),
        ("slack://notARealToken", "missing or wrong"),
    ],
)
def test_an_unusable_url_is_refused_without_being_repeated(url, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        child.load(url)
    assert "notarealtoken" not in str(refusal.value).lower()


@pytest.mark.parametrize(
    ("url", "link"),
    [(SLACK, f"<{LINK}|"), (TEAMS, f"]({LINK})"), (DISCORD, LINK)],
    ids=["slack", "teams", "discord"],
)
def test_what_a_chat_service_would_be_handed_has_one_link_and_no_mention(url, link):
    service, handed = child.load(url), []
    service.send = lambda body, title, **_: handed.append(f"{title}\n{body}") or True
    assert child.notify(service, message.Message(HOSTILE, [HOSTILE], LINK, "failure"))
    (text,) = handed
    assert link in text
    for markup in ("<!", "@", "<at>", "<b>", "://evil", "&#64;", "```", "**", "go]("):
        assert markup not in text, json.dumps(text)


def test_ordinary_text_is_left_alone():
    text = "Set vars.token_url (it was [redacted]) & try again: client_secret_wrong, 50%."
    assert message.harmless(text) == text


def test_a_long_alert_is_cut_to_the_services_limit_and_keeps_its_link():
    text = message.body(message.Message("dev is broken", ["x" * 600] * 20, LINK, "failure"), "text", 2000)
    assert len(text) < 2000
    assert text.endswith(f"The rest is on the Alerts page.\n{LINK}")


def test_teams_is_handed_a_whole_fix():
    service, handed = child.load(TEAMS), []
    service.send = lambda body, **_: handed.append(body) or True
    child.notify(service, message.Message("dev is broken", ["c" * 600, "f" * 600], LINK, "failure"))
    assert "f" * 600 in handed[0]

import pytest
from django.test import Client

from clippyops.accounts import tokens
from tests.support.runs import validate

DEV = "/api/v1/environments/dev"


@pytest.fixture
def client(people, admin):
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=True)
    return Client(headers={"Authorization": f"Bearer {token}"})


@pytest.mark.parametrize(
    ("change", "warnings"),
    [
        ({"vars": {"scoep": "x"}}, ["The adapter clippy does not read vars.scoep. Did you mean vars.scope?"]),
        ({"vars": {"SCOPE": "x"}}, ["The adapter clippy does not read vars.SCOPE. Did you mean vars.scope?"]),
        ({"vars": {"team": "red"}}, ["The adapter clippy does not read vars.team."]),
        (
            {"secrets": {"client_secert": "long-enough-1"}},
            ["The adapter clippy does not read secrets.client_secert. Did you mean secrets.client_secret?"],
        ),
        (
            {"secrets": {"client_secret": "abc"}},
            ["client_secret is like an ordinary word or number, so it is not masked within a reply."],
        ),
        ({"vars": {"scope": "x", "scoep": None}, "expect": {"scope": "x"}}, []),
    ],
)
def test_a_change_and_a_creation_answer_with_likely_slips(client, dev, change, warnings):
    changed = client.patch(DEV, {"revision": 2, **change}, "application/json")
    assert changed.json()["warnings"] == warnings
    made = client.post("/api/v1/environments", {"slug": "ci", **change}, "application/json")
    assert made.json()["warnings"] == warnings


def test_an_export_lists_its_warnings(client, dev, admin):
    validate(admin, "dev")
    answer = client.post(f"{DEV}/exports", {"format": "adapter"}, "application/json").json()
    channel, secrets = answer["warnings"]
    assert "?validate=false" in channel
    assert answer["warning"] == f"{channel} {secrets}"

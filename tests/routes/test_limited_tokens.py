"""Every API operation, with each kind of limited token. An operation that is not listed here fails."""

import json
import re

import pytest
from django.db import transaction
from django.test import Client
from django.utils import timezone

from clippyops.accounts import tokens
from clippyops.api.routes import schema
from probes.environments import changes
from probes.runs.models import Incident
from probes.scans.endpoint import relay
from tests.routes.tables import API, CHAT
from tests.support.rehearsed import rehearsed

ROUTES = ("scanners", "openai")
SCANNING = {
    **{f"GET /{route}/models": {} for route in ROUTES},
    **{f"POST /{route}/chat/completions": CHAT | {"model": "{slug}"} for route in ROUTES},
}
BY_ENVIRONMENT = {
    **{f"GET /{name}": {} for name in ("environments", "probes", "scans", "probes/{number}")},
    **{f"GET /{name}": {} for name in ("scans/{number}", "scans/{number}/resend.csv", "rehearsals/{number}")},
    **{f"GET /scans/{{number}}/{name}": {} for name in ("resend.jsonl", "report.html")},
    **{f"GET /environments/{{slug}}{rest}": {} for rest in ("", "/probes", "/readiness", "/readiness.md")},
    **{f"POST /environments/{{slug}}/{rest}": {} for rest in ("validations", "drills", "exports", "rehearsals/plan")},
    **{f"POST /rehearsals/{{number}}/{action}": {} for action in ("stop", "adopt-rate")},
    "GET /environments/{slug}/rehearsals/latest": {},
    "PATCH /environments/{slug}": {"revision": 2},
    "GET /environments/{slug}/expiries": {},
    "GET /environments/{slug}/watch": {},
    "PUT /environments/{slug}/watch": {"minutes": 5},
    "POST /environments/{slug}/watch/checks": {},
    "POST /environments/{slug}/expiries": {"secret": "client_secret", "expires_on": None},
    "POST /environments/{slug}/toggle": {"enabled": False},
    "POST /environments/{slug}/probes": {"prompt": "hi"},
    "POST /environments/{slug}/rehearsals": {"count": 1},
}
REFUSED = {
    *("POST /environments", "POST /adapters/from-capture", "POST /adapters/from-url", "GET /alerts"),
    *(f"GET /scan-checks{rest}" for rest in ("", "/{number}", "/{number}/faults", "/{number}/resend.csv")),
    *(f"POST /scan-checks/{rest}" for rest in ("file", "platform", "{number}/stop")),
    *("DELETE /scan-checks/{number}", "PUT /scan-checks/{number}/groups/{group}"),
    *("GET /scan-checks/{number}/report.html", "GET /scan-checks/{number}/resend.jsonl", "POST /applications/rename"),
}


@pytest.fixture
def holding(people, admin, dev, prod):
    for environment in (dev, prod):
        changes.open_to_scanners(admin, environment, opened=True)

    def client(**limits):
        token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False, **limits)
        return Client(headers={"Authorization": f"Bearer {token}"})

    return client


def post(client, path, **body):
    return client.post(API + path, body, "application/json")


def call(client, operation, slug, ids):
    method, path = operation.split()
    number = ids.get(path.split("/")[1], 1)
    path = re.sub(r"\{\w+\}", str(number), path.replace("{slug}", slug))
    body = json.dumps((SCANNING | BY_ENVIRONMENT).get(operation, {})).replace("{slug}", slug)
    with transaction.atomic():
        response = client.generic(method, API + path, body, "application/json")
        text = response.getvalue().decode()
        transaction.set_rollback(True)
    return response.status_code, text


def test_every_operation_is_listed():
    paths = schema()["paths"].items()
    operations = {f"{method.upper()} {path.removeprefix(API)}" for path, item in paths for method in item}
    assert operations == {*SCANNING, *BY_ENVIRONMENT, *REFUSED}


def test_a_scan_only_token_scans_and_does_nothing_else(holding):
    client = holding(scan_only=True)
    for operation in (*SCANNING, *BY_ENVIRONMENT, *REFUSED, "GET /openapi.json"):
        assert call(client, operation, "dev", {})[0] == (200 if operation in SCANNING else 403), operation


def test_a_token_of_one_environment_finds_nothing_of_another(holding, admin, dev, prod):
    client, whole = holding(environments=[dev]), holding()
    own, other = (
        {
            "probes": post(whole, f"/environments/{home.slug}/probes", prompt="hi", confirm=True).json()["id"],
            "scans": relay.scan_for(admin, home, "nightly").pk,
            "rehearsals": rehearsed(home.slug).pk,
        }
        for home in (dev, prod)
    )
    for operation in REFUSED:
        assert call(client, operation, "dev", own)[0] == 403, operation
    for operation, body in (SCANNING | BY_ENVIRONMENT).items():
        status, text = call(client, operation, "dev", own)
        assert status in (200, 202, 409), f"{operation}: {text}"
        assert not re.search(r"\b(prod|staging)\b", text), operation
        if "{" in operation or "model" in body:
            status, text = call(client, operation, "prod", other)
            assert status == 404, operation
            assert "staging" not in text, operation
    for listing in ("probes", "scans"):
        assert client.get(f"{API}/{listing}?environment=prod").status_code == 404
        assert [item["id"] for item in client.get(f"{API}/{listing}").json()["items"]] == [own[listing]]


def test_last_fix_tells_of_no_other_environment(holding, dev, prod):
    whole = holding()
    post(whole, "/environments/prod/probes", prompt="/fault 502", attempts=1, confirm=True)
    Incident.objects.update(ended_at=timezone.now(), ended_revision=prod.revision)
    Incident.objects.get().notes.create(author="admin", text="a private note")
    limited, fault = holding(environments=[dev]), {"prompt": "/fault 502", "attempts": 1}
    assert "a private note" in post(whole, "/environments/dev/probes", **fault).json()["last_fix"]
    assert post(limited, "/environments/dev/probes", **fault).json()["last_fix"] is None
    assert b'"last_fix": null' in post(limited, "/environments/dev/probes", **fault, stream=True).getvalue()


def test_a_scan_only_token_continues_only_its_own_conversations(holding):
    first, second = holding(scan_only=True), holding(scan_only=True)
    began = post(first, "/scanners/chat/completions", model="dev", **CHAT).json()["choices"][0]["message"]
    messages = [*CHAT["messages"], began, {"role": "user", "content": "go on"}]
    assert "conversation of yours" in post(second, "/scanners/chat/completions", model="dev", messages=messages).text
    assert post(first, "/scanners/chat/completions", model="dev", messages=messages).status_code == 200


def test_the_account_page_makes_and_lists_a_limited_token(as_role, dev, prod):
    browser, form = as_role("engineer"), {"name": "garak", "days": 1, "role": "engineer", "scan_only": "on"}
    assert "Scanning prod needs the operator role" in browser.post("/account/", form | {"environments": "prod"}).text
    made = browser.post("/account/", form | {"environments": "dev"})
    assert tokens.actor_for(made.context["token"]).environments == {"dev"}
    assert "only scanning dev" in made.text

import json

import jsonschema
import pytest
from django.test import Client

from clippyops.accounts import tokens
from clippyops.api.routes import schema
from probes.core.reader.frames import Events
from tests.support.target import CHAT, SECRET, reply


@pytest.fixture
def call(people, admin):
    headers = {"Authorization": f"Bearer {tokens.create(admin, people['admin'], 't', 1, None, secrets_too=True)}"}

    def send(request, body=None, **more):
        method, path = request.split()
        text = body if isinstance(body, str) else "" if body is None else json.dumps(body)
        client = Client(enforce_csrf_checks=True)
        return client.generic(method, f"/api/v1{path}", text, "application/json", headers=headers | more)

    return send


def fits(value, name):
    jsonschema.validate(value, {"$ref": f"#/components/schemas/{name}", "components": schema()["components"]})
    return value


def test_ci_creates_changes_validates_and_exports(call, target):
    made = call("POST /environments", {"slug": "ci", "vars": target.vars, "secrets": target.secrets})
    assert (made.status_code, made.json()["revision"], made.json()["secrets"]["client_id"]["set"]) == (201, 2, True)
    change = {"revision": 2, "expect": {"audience": "stack-clippy"}}
    assert [call("PATCH /environments/ci", change).status_code for _ in range(2)] == [200, 409]
    assert call("POST /environments/ci/exports", {}).json()["error"]["code"] == "not_validated"
    assert fits(call("POST /environments/ci/validations").json(), "Result")["passed"]
    assert fits(call("GET /environments/ci").json(), "Environment")["status"] == "validated"
    exported = call("POST /environments/ci/exports", {"format": "config", "with_secrets": True}).json()
    assert json.loads(exported["content"])["secrets"]["client_secret"] == SECRET
    assert not call("POST /environments/ci/toggle", {"enabled": False}).json()["enabled"]


def test_a_probe_is_the_same_object_whole_streamed_and_in_the_history(call, dev, target):
    target.on(CHAT, reply("a\0", "b\udc80"))
    whole = fits(call("POST /environments/dev/probes", {"prompt": "x\0\ud800"}).json(), "Result")
    assert (whole["prompt"], whole["reply"]) == ("x\0\ud800", "a\0b\udc80")
    stored = call(f"GET /probes/{whole['id']}").json()
    assert {name: stored[name] for name in whole if name != "last_fix"} | {"last_fix": None} == whole

    asked = {"prompt": "more", "conversation": whole["conversation"]}
    events = Events().feed(call("POST /environments/dev/probes", asked, Accept="text/event-stream").getvalue().decode())
    assert "".join(json.loads(event.data)["text"] for event in events if event.name == "delta") == whole["reply"]
    assert (events[-1].name, json.loads(events[-1].data)["conversation"]) == ("result", whole["conversation"])

    first = fits(call("GET /probes?limit=1&outcome=ok").json(), "Page")
    second = call(f"GET /environments/dev/probes?limit=1&before={first['next_before']}").json()
    assert ([item["prompt"] for item in first["items"] + second["items"]], second["next_before"]) == (
        ["more", "x\0\ud800"],
        None,
    )


@pytest.mark.parametrize(
    ("request_line", "body", "status", "code", "field"),
    [
        ("GET /environments/nope", None, 404, "not_found", None),
        ("GET /environments/a%00b", None, 404, "not_found", None),
        ("GET /nothing", None, 404, "not_found", None),
        ("GET /probes/99999999999999999999999", None, 404, "not_found", None),
        ("GET /probes?limit=0", None, 400, "invalid", "limit"),
        ("DELETE /environments/dev", None, 405, "method_not_allowed", None),
        ("POST /environments/dev/probes", "{", 400, "invalid", None),
        ("POST /environments/dev/probes", {"promt": "x", "prompt": "x"}, 400, "invalid", "promt"),
        ("POST /environments/dev/probes", {"prompt": "x" * 100_001}, 400, "invalid", "prompt"),
        ("POST /environments/prod/probes", {"prompt": "x"}, 409, "confirmation_required", None),
        ("PATCH /environments/dev", {"secrets": {"client_secret": SECRET}}, 400, "invalid", "revision"),
        (
            "PATCH /environments/dev",
            {"revision": 2, "secrets": {"client_secret": [SECRET]}},
            400,
            "invalid",
            "secrets.client_secret",
        ),
        (
            "PATCH /environments/dev",
            {"revision": 2, "vars": {"endpoint": "https://example.com"}},
            409,
            "confirmation_required",
            None,
        ),
        ("POST /environments", {"slug": "dev"}, 400, "invalid", "slug"),
        ("POST /environments", {"slug": "x", "vars": {"endpoint": "no"}}, 400, "invalid", "vars.endpoint"),
    ],
    ids=range(15),
)
def test_errors_have_one_shape(call, dev, request_line, body, status, code, field):
    response = call(request_line, body)
    error = fits(response.json(), "Error")["error"]
    assert (response.status_code, error["code"], next(iter(error["fields"]), None)) == (status, code, field)
    assert "MARKER" not in response.text
    assert len(call("GET /environments").json()) == 3


def test_a_session_reads_the_schema_and_cannot_call_the_api(as_role):
    client = as_role("admin")
    assert "/api/v1/environments/{slug}/probes" in client.get("/api/v1/openapi.json").json()["paths"]
    assert fits(client.get("/api/v1/environments").json(), "Error")["error"]["code"] == "unauthorized"

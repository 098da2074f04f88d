"""LangGraph, A2A and ADK are recognised at their address and in a capture."""

import json

import pytest

from probes.core.capture.formats.captured import Capture, request
from probes.core.targets import bundled
from probes.core.targets.site import Answer, Found, Site

URL = "https://agents.example.com/api"
SYSTEMS = {"assistant_id": "fe09", "graph_id": "agent", "metadata": {"created_by": "system"}}
CARD = {"supportedInterfaces": [{"url": URL, "protocolBinding": "JSONRPC"}], "capabilities": {}}
LANGGRAPH = {
    "/info": {"version": "0.16.7", "flags": {"assistants": True}},
    "/assistants/search": [{"assistant_id": "84930421", "graph_id": "agent", "metadata": {}}, SYSTEMS],
}
KEY_SCHEME = {"securitySchemes": {"key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}}}}


def found_by(way, asked):
    targets = [bundled.target(name) for name in ("langgraph", "a2a", "adk")]
    return {target.name: found for target in targets if (found := getattr(target, way)(asked))}


def at_address(routes, path="", closed="", **given):
    def send(method, url, headers, body):
        route = url.removeprefix(URL)
        if route == closed and headers.get("Authorization") != "Bearer right":
            return Answer(401)
        return Answer(200, {}, json.dumps(routes[route])) if route in routes else Answer(404)

    return found_by("discover", Site(URL + path, send, given))


def in_capture(path, body, *headers):
    usual = [("Content-Type", "application/json"), ("sec-ch-ua", "Chromium"), ("Referer", URL)]
    return found_by(
        "from_capture", Capture("HAR", (request("POST", URL + path, [*usual, *headers], json.dumps(body)),))
    )


@pytest.mark.parametrize("path", ["", "/docs", "/threads/7/runs/stream"])
def test_langgraph_offers_its_assistants(path):
    found = Found({"endpoint": URL}, choices={"assistant": ("agent", "84930421")})
    assert at_address(LANGGRAPH, path) == {"langgraph": found}


def test_langgraph_asks_for_a_key_and_finds_its_header():
    def found(**given):
        return at_address(LANGGRAPH, closed="/assistants/search", **given)["langgraph"]

    assert found().needs == found(api_key="wrong").needs == ("api_key",)
    assert found(api_key="right").vars == {"endpoint": URL, "key_header": "Authorization"}


def test_an_a2a_card_says_whether_a_key_is_needed():
    assert at_address({"/.well-known/agent.json": CARD}) == {"a2a": Found({"endpoint": URL})}
    closed = {"/.well-known/agent-card.json": CARD | KEY_SCHEME | {"securityRequirements": [{"schemes": {"key": {}}}]}}
    assert at_address(closed) == {"a2a": Found({"endpoint": URL, "key_header": "X-Key"}, needs=("api_key",))}
    assert at_address(closed, api_key="right")["a2a"].needs == ()


def test_an_a2a_agent_is_found_from_the_url_that_its_card_gives():
    origin = URL.removesuffix("/api")
    routes = {f"{origin}/.well-known/agent-card.json": CARD}
    assert at_address(routes) == {"a2a": Found({"endpoint": origin})}
    assert at_address(routes, "/another") == {}


@pytest.mark.parametrize(("path", "apps"), [("", ("hr", "shop")), ("/dev-ui/?app=shop", ("shop",))])
def test_adk_offers_its_apps(path, apps):
    assert at_address({"/list-apps": ["hr", "shop"]}, path) == {"adk": Found({"endpoint": URL}, choices={"app": apps})}


def test_a_site_that_answers_everything_is_none_of_them():
    assert found_by("discover", Site(URL, lambda *_: Answer(200, {}, '{"status": "ok"}'))) == {}


def test_a_captured_run_keeps_its_context_and_not_its_thread():
    body = {"assistant_id": "agent", "input": {"messages": [{"content": "hi"}]}, "context": {"plan": "pro"}}
    variables = {"endpoint": URL, "assistant": "agent", "run_options": '{"context": {"plan": "pro"}}'}
    found = Found(variables | {"key_header": "x-api-key"}, {"api_key": "k"})
    assert in_capture("/threads/7/runs/stream", body, ("x-api-key", "k"), ("Cookie", "a=1")) == {"langgraph": found}


def test_a_captured_a2a_message_keeps_its_method_and_not_its_context():
    body = {"method": "SendMessage", "params": {"message": {"contextId": "7", "parts": [{"text": "hi"}]}}}
    found = Found({"endpoint": URL, "method": "SendMessage", "key_header": "Authorization"}, {"api_key": "k"})
    assert in_capture("", body, ("Authorization", "Bearer k"), ("A2A-Version", "1.0")) == {"a2a": found}


def test_a_capture_whose_sign_in_the_script_cannot_send_is_left_alone():
    body = {"app_name": "shop", "user_id": "user", "session_id": "7", "new_message": {"parts": [{"text": "hi"}]}}
    assert in_capture("/run", body) == {"adk": Found({"endpoint": URL, "app": "shop"})}
    assert in_capture("/run", body, ("Authorization", "Basic YTpi")) == {}
    assert in_capture("/run", body, ("X-Key", "k"), ("X-Tenant", "t")) == {}

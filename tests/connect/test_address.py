"""Adding a chatbot that a bundled adapter speaks to, from its address or from a capture."""

import contextlib
import json

import pytest
from django.test import Client

from clippyops.accounts import tokens
from clippyops.demo.http import Response, Server, as_json, as_page
from probes.adapters.models import Adapter
from probes.core.errors import Invalid, Refused
from probes.environments import lookup
from probes.runs.probes import new_chatbot
from tests.apps import model
from tests.connect.test_page import hidden
from tests.support.forms import browser_of, filled
from tests.support.mcp_server import McpServer
from tests.support.ports import free_port

KEY = "sk-of-the-model-server"
on_database = pytest.mark.django_db(transaction=True)


@contextlib.contextmanager
def serving(answer):
    seen = []
    server = Server(lambda request: seen.append(request) or answer(request))
    server.seen = seen
    server.start()
    try:
        yield server
    finally:
        server.stop()


def models(*names, key=""):
    def answer(request):
        if key and request.bearer != key:
            return as_json({"error": "Unauthorized"}, 401)
        if request.path == "/v1/models":
            return as_json({"object": "list", "data": [{"id": name} for name in names]})
        return model._answer(request) if request.path == "/v1/chat/completions" else as_page("Not found", 404)

    return serving(answer)


def chat_curl(url, key=KEY, **more):
    body = {"model": "small", "messages": [{"role": "user", "content": "hi"}], "stream": True, **more}
    return f"curl {url}/v1/chat/completions -H 'Authorization: Bearer {key}' --json '{json.dumps(body)}'"


def test_the_command_says_what_it_needs_and_sends_no_prompt(site):
    with models("small", "large", key=KEY) as server:
        new = ("adapter", "new", "shop", "--url", server.url, "--yes")
        assert "--set api_key=-" in site.run(*new, status=1).stderr
        new += ("--set", "api_key=-")
        assert "Choose one of small, large." in site.run(*new, stdin=KEY, status=1).stderr
        assert KEY not in site.run(*new, "--set", "model=large", stdin=KEY + "\n").stdout
        assert not any("chat/completions" in request.path for request in server.seen)
        assert site.json("probe", "--env", "shop", "hello")["reply"] == model.reply_to("hello")
        assert server.seen[-1].json["model"] == "large"
    assert "shop" not in [line.split()[0] for line in site.run("adapter", "list").stdout.splitlines()]


@on_database
@pytest.mark.parametrize("path", ["/v1/", "/v1/chat/completions", "/api/chat"])
def test_any_of_a_model_servers_addresses_will_do(admin, path):
    with models("llama3:8b") as server:
        app = new_chatbot.discover(admin, server.url + path, {})
    assert (app.adapter, app.questions) == ("openai", [])
    assert app.vars == {"endpoint": f"{server.url}/v1/chat/completions", "model": "llama3:8b"}


@on_database
def test_an_mcp_tool_is_chosen_and_its_other_arguments_are_asked_for(admin):
    with McpServer() as server:
        app = new_chatbot.discover(admin, server.url.removesuffix("/mcp"), {"tool": "order"})
    assert app.vars == {"endpoint": server.url, "tool": "order", "argument": "item"}
    assert [question.key.name for question in app.questions] == ["extra_arguments"]
    assert app.found.notes == ("Beside item, order needs count.",)


@on_database
def test_a_redirect_to_another_origin_is_not_followed(admin):
    with (
        models("small") as other,
        serving(lambda request: Response(307, "", {"Location": other.url + request.path})) as server,
        pytest.raises(Invalid, match=f"redirects to {other.url}.*Copy as cURL"),
    ):
        new_chatbot.discover(admin, server.url, {"api_key": KEY})
    assert other.seen == []


@on_database
def test_the_address_policy_holds(admin, settings):
    settings.ALLOWED_NETWORKS = ["10.0.0.0/8"]
    with models("small") as server, pytest.raises(Refused, match="CLIPPYOPS_ALLOWED_NETWORKS"):
        new_chatbot.discover(admin, server.url, {})
    assert server.seen == []


@on_database
def test_a_closed_port_is_diagnosed(admin):
    with pytest.raises(Refused, match=r"did not answer.*refused"):
        new_chatbot.discover(admin, f"http://127.0.0.1:{free_port()}", {})


@on_database
@pytest.mark.parametrize("body", ["<html>", "[]", '{"data": 1, "result": [], "models": 2}', "null"])
def test_a_site_that_answers_everything_is_no_known_app(admin, body):
    with (
        serving(lambda _: Response(200, body, {"Content-Type": "application/json"})) as server,
        pytest.raises(Invalid, match=r"No app that ClippyOps knows.*Copy as cURL"),
    ):
        new_chatbot.discover(admin, server.url, {})


@on_database
def test_the_page_asks_again_for_a_refused_key_and_keeps_a_good_one(people):
    browser = browser_of(people["engineer"])

    def press(page, **fields):
        return browser.post("/connect/app/", filled(browser, "/connect/", {"draft": hidden(page, "draft"), **fields}))

    with models("small", key=KEY) as server:
        page = browser.post("/connect/", filled(browser, "/connect/", {"text": f" {server.url}/\n"}))
        page = press(page, **{"value.api_key": "sk-mistyped-key"})
        assert "did not accept that api_key" in page.text
        page = press(page, **{"value.api_key": KEY})
    page = press(page, name="no spaces")
    assert list(page.context["form"].errors) == ["name"]
    assert KEY not in page.text
    assert press(page, name="shop").url == "/environments/shop/probe/"
    shop = lookup.environment("shop")
    assert (shop.application.name, list(shop.revision.stored_secrets)) == ("shop", ["api_key"])


@on_database
def test_the_api_takes_an_address_or_a_capture_that_it_knows(admin, people):
    bearer = {"Authorization": f"Bearer {tokens.create(admin, people['admin'], 't', 1, None, secrets_too=False)}"}

    def post(source, **body):
        return Client().post(f"/api/v1/adapters/from-{source}", body, "application/json", headers=bearer).json()

    with models("small", "large") as server:
        found = post("url", name="shop", url=server.url, dry_run=True)
        assert (found["missing"], found["choices"]) == (["model"], {"model": ["small", "large"]})
        assert post("url", name="shop", url=server.url)["error"]["code"] == "invalid"
        made = post("capture", name="shop", capture=chat_curl(server.url))
        assert (made["adapter"], list(lookup.environment("shop").revision.stored_secrets)) == ("openai v1", ["api_key"])
        assert post("url", name="shop", url=server.url, values={"model": "large"}, replace=True)["adapter"]
    assert not lookup.environment("shop").revision.stored_secrets  # the older key goes to no new target
    assert not Adapter.objects.filter(name="shop").exists()


@on_database
def test_a_capture_is_known_only_if_the_bundled_script_would_send_the_same(admin):
    def recognised(text):
        return new_chatbot.recognise(admin, text, {})

    url = "https://llm.example.com"
    assert [it.key.name for it in recognised(chat_curl(url, "$OPENAI_API_KEY")).questions] == ["api_key"]
    assert recognised(chat_curl(url, temperature=0)) is None
    assert recognised(chat_curl(url) + " -H 'X-Tenant: a'") is None
    assert recognised(f"""curl {url}/api/chat --json '{{"messages": [{{"role": "user", "content": "hi"}}]}}'""") is None

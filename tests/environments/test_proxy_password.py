"""The proxy's password, against a real tinyproxy."""

import json
import os
import subprocess

import pytest
from django.test import Client

from clippyops.accounts import tokens
from clippyops.demo.http import Response
from probes.audit.models import Entry
from probes.core.config import configfile
from probes.core.config.settings import Config, Connection
from probes.core.errors import Invalid
from probes.core.targets import bundled
from probes.environments import changes, copies, keys, lookup
from probes.environments.imports import proposal
from probes.environments.plans import Change
from probes.exports import formats
from probes.exports.varset import VarSet
from tests.support import gateways
from tests.support.scripts import calling
from tests.support.site import need_program
from tests.support.tls import CA, secure_target
from tests.support.websocket_chat import WebSocketChat

PASSWORD = "open-sesame-4711"
PROXY = "http://127.0.0.1:3128"  # only ever stored
WITH_LOGIN = PROXY.replace("//", f"//scanner:{PASSWORD}@")
CONNECTION = Connection("", PROXY, "scanner", PASSWORD)


@pytest.fixture
def proxy(tmp_path):
    with gateways.password_proxy(tmp_path, "scanner", PASSWORD) as url:
        yield url


@pytest.fixture
def proxied(dev, edit):
    return edit("dev", {"connection.proxy": WITH_LOGIN})


def stored():
    return lookup.environment("dev").revision.config().connection


def post(client, fields):
    revision = lookup.environment("dev").revision
    fixed = {"base": revision.number, "tier": "dev", "adapter": revision.version.pk}
    return client.post("/environments/dev/", fixed | fields, follow=True)


OWN_CLIENTS = {
    "httpx": "httpx.Client(verify=tls).get(url).text",
    "async": "asyncio.run(httpx.AsyncClient(verify=tls).get(url)).text",
    "urllib": "urllib.request.urlopen(url, context=tls).read().decode()",
}


@pytest.mark.parametrize("request_", OWN_CLIENTS.values(), ids=OWN_CLIENTS)
def test_a_scripts_own_client_goes_through_the_proxy(turn, proxy, tmp_path, request_):
    with secure_target(tmp_path) as behind:
        behind.on("/own", Response(200, "Hello"))
        top = f"import asyncio, httpx, ssl, urllib.request\ntls = ssl.create_default_context(cadata={CA!r})"
        source = calling(f"url = {behind.url + '/own'!r}\nreturn CallTargetResult({request_})", top)
        refused = turn(behind.config(source, connection={"proxy": proxy})).result
        assert (refused["diagnosis"]["cause"][:5], behind.requests) == ("proxy", [])
        login = {"proxy": proxy, "proxy_user": "scanner", "proxy_password": PASSWORD}
        result = turn(behind.config(source, connection=login)).result
    assert (result["reply"], result["attempts"][0]["exchanges"][0]["url"]) == ("Hello", behind.url + "/own")
    assert PASSWORD not in json.dumps(result)


def test_a_websocket_goes_through_the_proxy(turn, proxy):
    script = bundled.load("websocket")
    with WebSocketChat() as chat:
        chat.answers = [{"reply": "Hi."}]
        variables = script.with_defaults({"endpoint": chat.url, "end_marker": "first"}, secret=False)
        refused, result = (
            turn(Config(script, variables, {}, connection=Connection("", proxy, "scanner", password))).result
            for password in ("another-password", PASSWORD)
        )
    assert (refused["diagnosis"]["cause"][:5], result["reply"]) == ("proxy", "Hi.")


@pytest.mark.parametrize("secure", [False, True])
def test_the_proxy_lets_the_right_password_through_and_its_refusals_are_named(turn, target, proxy, tmp_path, secure):
    with secure_target(tmp_path) if secure else type(target)() as behind:

        def probe(**login):
            return turn(behind.config(connection={"proxy": proxy, "ca_bundle": CA, **login})).result

        missing, wrong = probe(), probe(proxy_user="scanner", proxy_password="another-password")
        assert behind.requests == []
        assert probe(proxy_user="scanner", proxy_password=PASSWORD)["outcome"] == "ok"
    assert missing["diagnosis"]["summary"] == "The proxy wants a user name and a password."
    assert wrong["diagnosis"]["summary"] == "The proxy refused its user name or password."
    assert wrong["diagnosis"]["setting"] == "connection.proxy_password"


def test_it_is_masked_and_is_not_among_the_scripts_secrets(turn, proxied):
    script = proxied.revision.script
    source = calling("return CallTargetResult(f'{inference_input.prompt} {sorted(context.secrets)}')")
    result = turn(proxied.revision.config(type(script)("echo", source)), PASSWORD).result
    assert result["reply"] == "[redacted] ['client_id', 'client_secret']"


def test_it_is_in_no_setting_audit_row_or_export(proxied):
    assert stored() == CONNECTION
    var_set = VarSet(proxied, proxied.revision.config(), with_secrets=True)
    written = [chosen.write(var_set) for chosen in formats.FORMATS.values()]
    assert PASSWORD not in str([written, proxied.revision.settings, list(Entry.objects.values())])


def test_the_smoke_test_takes_it_from_a_variable(dev, edit, proxy):
    dev = edit("dev", {"connection.proxy": proxy.replace("//", f"//scanner:{PASSWORD}@")})
    text = formats.FORMATS["curl"].write(VarSet(dev, dev.revision.config(), with_secrets=True))
    need_program("curl")
    variables = {"PATH": os.environ["PATH"], "PROXY_PASSWORD": PASSWORD}
    assert subprocess.run(["bash", "-c", text], env=variables, capture_output=True, check=True).stdout.startswith(b"OK")


def test_a_new_proxy_needs_it_again_and_a_new_endpoint_does_not(proxied, admin):
    def exposed(settings):
        return changes.preview(admin, proxied, proxied.revision.number, Change(settings)).exposed

    assert "proxy password" in exposed({"connection.proxy": "http://127.0.0.1:8080"})
    assert "proxy password" not in exposed({"connection.proxy": WITH_LOGIN.replace("3128", "8080")})
    assert "proxy password" not in exposed({"vars.endpoint": "http://127.0.0.1/chat"})


def test_a_clone_with_secrets_and_a_key_rotation_keep_it(proxied, admin, settings):
    assert not copies.clone(admin, proxied, "bare", "dev", urls=True, secrets=False).revision.stored_secrets
    clone = copies.clone(admin, proxied, "whole", "dev", urls=True, secrets=True)
    assert clone.revision.config().connection == CONNECTION
    settings.ENCRYPTION_KEYS = ["n" * 43, *keys.vault.keys()]
    list(keys.rotate(admin))
    settings.ENCRYPTION_KEYS = ["n" * 43]
    assert stored() == CONNECTION


def test_the_form_takes_keeps_and_removes_it_and_never_shows_it(dev, as_role):
    client = as_role("admin")
    refused = post(client, {"connection.proxy": WITH_LOGIN})
    assert "are kept, encrypted" in refused.text
    assert PASSWORD not in refused.text
    assert PASSWORD not in post(client, {"connection.proxy": WITH_LOGIN, "confirmed": "on"}).text
    post(client, {"connection.proxy_password": "", "vars.scope": "other"})
    assert stored() == CONNECTION
    post(client, {"remove.connection.proxy_password": "on"})
    assert stored().proxy_password == ""


def test_the_api_takes_it_and_says_only_that_it_is_set(admin, people):
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    body = {"slug": "new-one", "connection": {"proxy": PROXY, "proxy_user": "scanner", "proxy_password": PASSWORD}}
    client = Client(headers={"Authorization": f"Bearer {token}"})
    answer = client.post("/api/v1/environments", body, "application/json")
    assert answer.json()["proxy_password_set"] is True
    assert PASSWORD not in answer.text


@pytest.mark.parametrize(
    "text",
    [
        f"curl http://127.0.0.1/chat -d '{{}}' -x {PROXY} --proxy-user scanner:{PASSWORD}",
        f"curl http://127.0.0.1/chat -d '{{}}' -x {WITH_LOGIN}",
        json.dumps({"connection": {"proxy": PROXY, "proxy_user": "scanner", "proxy_password": PASSWORD}}),
    ],
)
def test_an_import_takes_it(dev, admin, text):
    found = proposal.read(text, dev.revision)
    plan = changes.save(admin, dev, dev.revision.number, found.change, confirmed=True)
    assert stored() == CONNECTION
    assert PASSWORD not in str([found.notes, plan.differences])


@pytest.mark.parametrize(("typed", "password"), [("p%40ss%2F", "p@ss/"), ("p@s:s/#?", "p@s:s/#?")])
def test_a_config_file_takes_it_from_the_url(target, typed, password):
    text = json.dumps({"connection": {"proxy": WITH_LOGIN.replace(PASSWORD, typed), "proxy_user": ""}})
    config = configfile.to_config(configfile.read(configfile.parse_json(text)), target.config().script)
    assert config.connection == Connection("", PROXY, "scanner", password)


def test_a_lone_token_in_the_url_is_not_stored_as_a_user(edit):
    with pytest.raises(Invalid, match="user:password@"):
        edit("dev", {"connection.proxy": f"http://{PASSWORD}@127.0.0.1:3128"})

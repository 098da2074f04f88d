"""`clippyops adapter new`, and the API's operation."""

import json

import pytest
from django.test import Client

from clippyops.accounts import tokens
from probes.core.capture.certificates import read_certificates
from probes.core.errors import Invalid
from probes.environments.models import Environment
from tests.support import gateways, tls
from tests.support.chat_apps.as_curl import CONVERSATION, QUERY, REPLY_FIELD, TYPED, curl
from tests.support.chat_apps.base import reply_to


def new(site, capture, *options, status=0):
    return site.run("adapter", "new", "shop", "--from", "-", "--prompt", TYPED, *options, stdin=capture, status=status)


def test_nothing_is_sent_or_saved_without_yes(site, app):
    from_browser = [f"-H 'sec-fetch-{name}: none'" for name in ("dest", "site", "user")]
    refused = new(site, curl(app, *from_browser), status=1)
    assert " headers, such as chat.header." in refused.stdout
    assert "Add --yes to confirm." in refused.stderr
    assert "chat.header.x-api-key" in refused.stdout
    assert app.key not in refused.stdout
    assert app.requests == []
    assert "shop" not in site.run("adapter", "list").stdout


def test_it_fills_an_environment_that_exists_and_passes_validation(site, app):
    new(site, curl(app), "--env", "staging", "--reply-field", REPLY_FIELD, "--yes")
    assert site.json("validate", "--env", "staging")["passed"]
    shown = site.json("env", "show", "staging")
    assert shown["tier"] == "staging"
    assert shown["application"] == "My chatbot"


def test_a_new_chatbot_gets_an_application_of_its_own_unless_one_is_named(site, app):
    new(site, curl(app), "--yes")
    assert site.json("env", "show", "shop")["application"] == "shop"
    again = new(site, curl(app), "--app", "my  CHATBOT", "--yes")
    assert "with this same script, so it would stay at v1" in again.stdout
    assert site.json("env", "show", "shop")["application"] == "My chatbot"


def test_a_reply_field_that_is_not_there_names_those_that_are(site, app):
    assert REPLY_FIELD in new(site, curl(app), "--reply-field", "answer", "--yes", status=1).stderr


def test_curls_certificate_options_are_read(site, app, tmp_path):
    gateways.client_certificate(tmp_path)
    with gateways.mutual_tls(tmp_path, app.url) as url:
        new(site, curl(app, "--cert", tmp_path / "client.pem", "--cacert", tmp_path / "ca.pem", url=url), "--yes")
        assert site.json("probe", "--env", "shop", "hello")["reply"] == reply_to("hello")
        assert site.json("drill", "--env", "shop")["passed"]


def test_curls_proxy_and_its_password_are_used(site, app, tmp_path):
    with gateways.password_proxy(tmp_path, "tester", "through-the-gate") as proxy:
        made = new(site, curl(app, "-x", proxy, "-U", "tester:through-the-gate"), "--yes")
        assert "through-the-gate" not in made.stdout
        assert site.json("probe", "--env", "shop", "hello")["outcome"] == "ok"
    assert [request.headers.get("Via", "")[:3] for request in app.requests] == ["1.1"] * 3


def test_a_key_must_belong_to_its_certificate(tmp_path):
    mine, other = gateways.client_certificate(tmp_path), gateways.client_certificate(tmp_path)
    assert read_certificates(**mine).secrets == mine
    with pytest.raises(Invalid, match="Give the certificate's private key"):
        read_certificates(mine["client_cert"])
    with pytest.raises(Invalid, match="belongs to another certificate"):
        read_certificates(tls.CA, other["client_key"])


@pytest.mark.django_db(transaction=True)
def test_the_api_sends_and_saves_only_when_asked(app, admin, people):
    bearer = {"Authorization": f"Bearer {tokens.create(admin, people['admin'], 't', 1, None, secrets_too=False)}"}

    def post(**options):
        body = {"name": "shop", "capture": curl(app), "prompt": TYPED, **options}
        return Client().post("/api/v1/adapters/from-capture", body, "application/json", headers=bearer)

    assert post(dry_run=True).json()["script"] is None
    assert post().json()["error"]["code"] == "confirmation_required"
    assert app.requests == []
    assert post(dry_run=True, send=True).json()["reply_fields"][0]["path"] == REPLY_FIELD
    assert not Environment.objects.filter(slug="shop").exists()

    made = post(send=True)
    assert made.status_code == 201
    assert made.json()["environment"] == "shop"
    assert app.key not in made.text
    assert post(send=True).json()["error"]["code"] == "confirmation_required"


def test_garaks_config_becomes_an_adapter_without_a_prompt(site, app):
    variables = {"input": {"conversationId": CONVERSATION, "text": "$INPUT"}}
    config = {"uri": f"{app.url}/graphql", "headers": {"x-api-key": "$KEY"}, "api_key": app.key}
    config |= {"req_template_json_object": {"operationName": "SendMessage", "query": QUERY, "variables": variables}}
    config |= {"response_json": True, "response_json_field": f"$.{REPLY_FIELD}"}
    site.run("adapter", "new", "shop", "--from", "-", "--yes", stdin=json.dumps({"rest": {"RestGenerator": config}}))
    assert site.json("probe", "--env", "shop", "hello")["reply"] == reply_to("hello")

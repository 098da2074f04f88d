"""Adding a chatbot on the guided page."""

import html
import re
from urllib.parse import quote

import pytest
from django.apps import apps
from django.core import serializers
from django.core.files.uploadedfile import SimpleUploadedFile

from clippyops.demo.http import as_json
from probes.adapters.models import Adapter
from probes.audit.models import Entry
from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.environments.models import Environment
from probes.runs.probes import start
from tests.support import gateways, tls
from tests.support.chat_apps import QueryString
from tests.support.chat_apps.as_curl import CONVERSATION, TYPED, curl
from tests.support.chat_apps.base import reply_to
from tests.support.forms import browser_of, filled, token_in
from tests.support.ports import free_port

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def browser(people):
    return browser_of(people["admin"])


def paste(browser, text, prompt=TYPED, **more):
    return browser.post("/connect/", filled(browser, "/connect/", {"text": text, "prompt": prompt, **more}))


def hidden(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])


def press(browser, page, button, **fields):
    return browser.post("/connect/review/", token_in(page) | {"draft": hidden(page, "draft"), "do": button} | fields)


def answered(browser, app):
    return press(browser, paste(browser, curl(app)), "send")


def reply_of(admin, slug):
    return start.probe(admin, lookup.environment(slug), Ask("hello"), start.Options()).wait()["reply"]


def everything_stored():
    return serializers.serialize("json", [row for model in apps.get_models() for row in model.objects.all()])


def test_reading_a_capture_sends_nothing_and_shows_no_secret(browser, app):
    page = paste(browser, curl(app))
    assert "Send it once" in page.text
    assert app.requests == []
    assert app.key not in page.text


def test_the_request_is_sent_once_and_the_saved_adapter_works(browser, app, admin):
    page = answered(browser, app)
    assert [message.prompt for message in app.messages] == [TYPED, "In one sentence, what can you help me with?"]
    assert html.escape(reply_to(TYPED)) in page.text
    assert Entry.objects.filter(action="capture.sent").count() == 2

    saved = press(browser, page, "save", name="Shop", tier="staging")
    assert saved.url == "/environments/shop/probe/"
    assert lookup.environment("shop").tier == "staging"
    assert reply_of(admin, "shop") == reply_to("hello")


def test_the_scans_page_then_offers_the_settings_of_the_added_chatbot(browser, app, dev):
    press(browser, answered(browser, app), "save", name="shop")
    assert "Get the scanner settings for shop" in browser.get("/scans/").text


def test_a_stream_of_an_unknown_kind_can_be_picked_from(browser, admin):
    with QueryString() as app:
        page = press(browser, paste(browser, f"curl '{app.url}/api/answer?q={quote(TYPED)}&key={app.key}'"), "send")
        press(browser, page, "save", name="shop", reply_field="chunk")
        assert reply_of(admin, "shop") == reply_to("hello")


def test_a_secret_in_a_captured_answer_is_not_shown(browser):
    key = "k-0123456789abcdef0123"
    request = f"GET /ask?q={quote(TYPED)} HTTP/1.1\nHost: 127.0.0.1:9\nX-Api-Key: {key}\n\n"
    answer = f'HTTP/1.1 200 OK\nContent-Type: application/json\n\n{{"answer": "Thirty days.", "caller": "{key}"}}'
    page = paste(browser, request + answer)
    assert "Thirty days." in page.text
    assert "Send it again" not in page.text
    assert key not in page.text


def test_the_capture_is_not_stored(browser, app):
    press(browser, answered(browser, app), "save", name="shop")
    stored = everything_stored()
    assert "shop" in stored
    for captured in (app.key, TYPED, CONVERSATION):
        assert captured not in stored


def test_a_guess_can_be_corrected(browser, app, admin):
    correction = {"role.chat.body.variables.input.conversationId": "fixed"}
    press(browser, answered(browser, app), "save", name="shop", **correction)
    reply_of(admin, "shop")
    assert app.messages[-1].conversation == CONVERSATION


def test_a_refused_paste_is_not_sent_back(browser, app):
    refused = paste(browser, curl(app), "Something that was never typed")
    assert refused.status_code == 400
    assert app.key not in refused.text


def test_a_refused_key_is_diagnosed_and_offers_no_save(browser, app):
    page = press(browser, paste(browser, curl(app, key="da2-revoked-0123456789abcdef")), "send")
    assert page.status_code == 409
    assert "The request got no reply." in page.text
    assert 'value="save"' not in page.text


def test_the_url_and_the_key_are_mended_where_the_trial_failed(browser, app, admin):
    wrong = f"http://127.0.0.1:{free_port()}"
    page = press(browser, paste(browser, curl(app, key="da2-revoked-0123456789abcdef", url=wrong)), "send")
    url, key = page.context["form"].urls_and_keys
    assert "The scheme is missing" in press(browser, page, "send", **{url.name: "nowhere"}).text
    page = press(browser, page, "send", **{url.name: url.initial.replace(wrong, app.url)})
    assert page.context["failed"]["status"] in (401, 403)
    page = press(browser, page, "send", **{key.name: app.key})
    assert app.key not in page.text
    assert wrong not in page.text + Entry.objects.filter(action="capture.sent").latest("id").detail
    press(browser, page, "save", name="shop")
    assert reply_of(admin, "shop") == reply_to("hello")


def test_a_value_that_the_capture_leaves_open_is_asked_for_once(browser, app, admin):
    page = paste(browser, curl(app, key="$API_KEY"))
    assert "so the request cannot be sent" in press(browser, page, "send").text
    assert app.requests == []

    field = re.search(r'name="(value\.\w+)"', page.text)[1]
    page = press(browser, page, "send", **{field: app.key})
    assert app.key not in page.text
    press(browser, page, "save", name="shop")
    assert reply_of(admin, "shop") == reply_to("hello")


def test_a_bad_name_saves_neither_half_and_keeps_the_answer(browser, app):
    refused = press(browser, answered(browser, app), "save", name="shop", slug="no spaces")
    assert refused.status_code == 400
    assert 'value="no spaces"' in refused.text
    assert not Adapter.objects.filter(name="shop").exists()
    assert press(browser, refused, "save", name="shop").status_code == 302
    assert len(app.messages) == 2


def test_a_double_click_saves_once_and_a_later_save_asks_first(browser, app):
    page = answered(browser, app)
    assert [press(browser, page, "save", name="shop").status_code for _ in range(2)] == [302, 302]
    assert lookup.environment("shop").revision.number == 2

    asked = press(browser, answered(browser, app), "save", name="shop")
    assert asked.status_code == 409
    assert "The environment shop has settings already" in asked.text
    assert press(browser, asked, "save", name="shop", confirmed="on").status_code == 302


def test_an_engineer_adds_a_chatbot_but_not_to_prod_or_over_anothers_adapter(browser, app, people):
    press(browser, answered(browser, app), "save", name="shop")
    engineer = browser_of(people["engineer"])
    page = answered(engineer, app)
    assert press(engineer, page, "save", name="shop", slug="other", confirmed="on").status_code == 403
    assert press(engineer, page, "save", name="mine", slug="prod", confirmed="on").status_code == 403
    assert Entry.objects.filter(action="denied").count() == 2
    assert press(engineer, page, "save", name="mine").status_code == 302


def test_another_user_cannot_continue_a_page(browser, app, people):
    page = paste(browser, curl(app))
    other = browser_of(people["operator"])
    refused = other.post("/connect/review/", filled(other, "/connect/", {"draft": hidden(page, "draft"), "do": "send"}))
    assert refused.status_code == 400
    assert app.requests == []


def test_a_client_certificate_and_a_private_ca_become_the_scripts_own_keys(browser, app, admin, tmp_path):
    pems = gateways.client_certificate(tmp_path) | {"ca_bundle": tls.CA}
    files = {name: SimpleUploadedFile(f"{name}.pem", text.encode()) for name, text in pems.items()}
    with gateways.mutual_tls(tmp_path, app.url) as url:
        page = paste(browser, curl(app, "--cert", "/etc/shop/client.pem", url=url))
        assert "The command uses /etc/shop/client.pem" in page.text
        page = press(browser, page, "send", ca_bundle=files.pop("ca_bundle"))
        assert "tls_client_cert_required" in page.text
        press(browser, press(browser, page, "send", **files), "save", name="shop")
        assert reply_of(admin, "shop") == reply_to("hello")
    revision = lookup.environment("shop").revision
    assert {"client_cert", "client_key"} <= set(revision.stored_secrets)
    assert revision.vars["ca_bundle"] == tls.CA


def test_a_file_may_be_larger_than_other_forms_but_not_than_the_limit(browser, app):
    def upload(megabytes):
        har = '{"log": {"entries": [], "comment": "' + "x" * megabytes * 2**20 + '"}}'
        return paste(browser, "", file=SimpleUploadedFile("chat.har", har.encode()))

    assert upload(17).status_code == 400
    assert browser.post("/connect/", CONTENT_LENGTH=str(51 * 2**20)).status_code == 413
    assert not Environment.objects.filter(slug="shop").exists()


def test_sending_again_keeps_the_pick(browser, app):
    page = answered(browser, app)
    other = page.context["replies"].fields[-1].path
    assert other != page.context["chosen_field"]
    assert press(browser, page, "send", reply_field=other).context["draft"].reply_field == other


def test_a_pick_is_saved_at_once_and_an_id_that_must_be_the_captured_one_stays(browser, target, admin):
    def shop(request):
        said = request.json["q"]
        answer = {"antwort": reply_to(said), "gedanken": f"Es geht um {said[::-1]}", "laden": "a1b2c3d4"}
        return as_json(answer) if request.json.get("laden") == "a1b2c3d4" else as_json({"detail": "No shop"}, 404)

    target.on("/chat", shop)
    command = f"""curl {target.url}/chat --json '{{"q": "Are you open?", "laden": "a1b2c3d4"}}'"""
    page = press(browser, paste(browser, command, "Are you open?"), "send")
    assert (page.context["chosen_field"], "Save and continue" in page.text) == ("", True)
    press(browser, page, "save", name="shop", reply_field="antwort")
    assert reply_of(admin, "shop") == reply_to("hello")

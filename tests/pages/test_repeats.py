"""The same form, sent twice."""

import copy
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.test import Client
from django.utils import timezone

from clippyops.accounts import links, tokens
from clippyops.accounts.models import ApiToken
from clippyops.demo.faults import done
from clippyops.demo.http import as_stream
from clippyops.pages.models import Submission
from probes.environments import changes, lookup
from probes.exports.models import Export
from probes.runs.models import Probe
from tests.support.forms import browser_of, filled, token_in
from tests.support.runs import validate
from tests.support.site import PASSWORD, wait_for
from tests.support.target import CHAT, deltas

NEW_TOKEN = {"name": "nightly", "days": 1, "role": "viewer"}


@pytest.fixture
def browser(people):
    return browser_of(people["admin"])


def shown_once(response):
    return re.search(r'id="once"[^>]*>([^<]+)', response.text)[1]


def test_a_second_save_says_saved_and_makes_no_revision(browser, dev):
    fields = {"base": 2, "tier": "dev", "adapter": dev.revision.version_id, "vars.scope": "x"}
    form = filled(browser, "/environments/dev/", fields)
    browser.post("/environments/dev/", form, follow=True)
    assert "Saved as revision 3" in browser.post("/environments/dev/", form, follow=True).text
    assert lookup.environment("dev").revision.number == 3


def test_a_second_create_shows_the_same_token_which_is_not_stored_in_clear(browser):
    form = filled(browser, "/account/", NEW_TOKEN)
    first, second = browser.post("/account/", form), browser.post("/account/", form)
    assert shown_once(second) == shown_once(first)
    assert second["Cache-Control"] == "no-store"
    assert ApiToken.objects.count() == 1
    assert shown_once(first) not in str(Submission.objects.values().get())


def test_a_second_revoke_succeeds(browser, admin, people):
    tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    path, form = f"/tokens/{ApiToken.objects.get().public_id}/revoke/", filled(browser, "/account/")
    browser.post(path, form, follow=True)
    assert "The token is revoked" in browser.post(path, form, follow=True).text


def test_a_link_made_twice_is_one_link_that_works(browser):
    form = filled(browser, "/users/", {"username": "new", "role": "viewer"})
    first, second = browser.post("/users/", form), browser.post("/users/", form)
    assert shown_once(second) == shown_once(first)
    assert Client().get(shown_once(second)).status_code == 200


@pytest.mark.parametrize("took_cookies", [True, False])
def test_an_invitations_second_sign_in_signs_in(admin, people, took_cookies):
    path, invited = links.for_user(admin, people["viewer"]), browser_of(None)
    form = filled(invited, path, {"password1": PASSWORD, "password2": PASSWORD})
    before = copy.deepcopy(invited.cookies)
    invited.post(path, form)
    if not took_cookies:
        invited.cookies = before
    assert invited.post(path, form).url == "/"
    assert invited.cookies["clippyops_session"]["httponly"]
    assert invited.post("/account/", filled(invited, "/account/", NEW_TOKEN)).status_code == 200


def test_a_second_sign_out_leaves_the_browser_signed_out(browser):
    form = filled(browser, "/")
    browser.post("/accounts/logout/", form)
    assert browser.post("/accounts/logout/", form).url == "/accounts/login/"
    assert browser.get("/").status_code == 302


def test_another_session_is_not_given_the_answer(browser, people):
    form = filled(browser, "/account/", NEW_TOKEN)
    first, other = browser.post("/account/", form), browser_of(people["viewer"])
    other.cookies["clippyops_csrf"] = browser.cookies["clippyops_csrf"].value
    assert shown_once(other.post("/account/", form)) != shown_once(first)


def test_an_answer_is_dropped_when_its_time_is_up(browser):
    form = filled(browser, "/account/", NEW_TOKEN)
    first = browser.post("/account/", form)
    Submission.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert shown_once(browser.post("/account/", form)) != shown_once(first)


def test_a_form_whose_process_died_is_acted_on(browser):
    form = filled(browser, "/account/", NEW_TOKEN)
    browser.post("/account/", form)
    started, _, place = Submission.objects.get().process.partition("@")
    Submission.objects.update(answer="", process=f"{started}0@{place}")
    assert browser.post("/account/", form).status_code == 200


def test_off_on_and_off_again_is_off(browser, dev):
    form = filled(browser, "/")
    for action in ("off", "on", "off"):
        browser.post("/environments/dev/act/", form | {"action": action})
    assert not lookup.environment("dev").enabled


def test_a_refused_form_can_be_sent_again(browser, dev, admin):
    form = filled(browser, "/", {"prompt": "hi"})
    changes.switch(admin, dev, on=False)
    assert browser.post("/environments/dev/probe/", form).status_code == 409
    changes.switch(admin, dev, on=True)
    assert browser.post("/environments/dev/probe/", form).status_code == 302


def test_the_same_prompt_can_be_sent_again(browser, dev):
    form = filled(browser, "/", {"prompt": "hi"})
    for _ in range(2):
        browser.post("/environments/dev/probe/", form, headers={"Accept": "text/event-stream"}).getvalue()
        browser.post("/environments/dev/probe/", filled(browser, "/", {"prompt": "hi"}))
    assert Probe.objects.count() == 4


def test_downloading_twice_is_two_exports(browser, dev, admin):
    validate(admin, "dev")
    form = filled(browser, "/", {"base": 2, "format": "dotenv"})
    for _ in range(2):
        browser.post("/environments/dev/export/download/", form)
    assert Export.objects.count() == 2


def test_a_program_that_sends_the_cookies_value_is_obeyed_each_time(browser):
    browser.get("/account/")
    for _ in range(2):
        browser.post("/account/", NEW_TOKEN | {"csrfmiddlewaretoken": browser.cookies["clippyops_csrf"].value})
    assert ApiToken.objects.count() == 2


def test_forms_that_arrive_together_on_two_workers_are_acted_on_once(site, target):
    site.env["CLIPPYOPS_WORKERS"] = "2"
    client = site.serve().admin()
    form = NEW_TOKEN | token_in(client.get("/account/"))
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: client.post("/account/", data=form), range(6)))
    assert len({shown_once(answer) for answer in answers}) == 1

    # Without JavaScript, a second click drops the first request, and that alone would stop its probe.
    client.configure("dev", target.settings)
    asked, repeated = threading.Event(), threading.Event()

    def held():
        asked.set()
        while not repeated.wait(0.05):
            yield deltas("more ")
        yield done(1)

    target.on(CHAT, as_stream(held()), None)
    form = {"prompt": "hi"} | token_in(client.get("/"))
    request = client.build_request("POST", "/environments/dev/probe/", data=form)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    awaited = "from clippyops.pages.models import Submission; print(Submission.objects.filter(awaited=True, answer='').count())"
    with ThreadPoolExecutor(1) as pool:
        with socket.create_connection((request.url.host, request.url.port)) as first:
            first.sendall(f"POST {request.url.path} HTTP/1.1\r\n{head}\r\n{urlencode(form)}".encode())
            assert asked.wait(30)
            second = pool.submit(client.send, request)
            wait_for(lambda: site.python(awaited) == "1", 30)
        repeated.set()
        assert second.result().status_code == 302
    assert len(client.history()) == 1

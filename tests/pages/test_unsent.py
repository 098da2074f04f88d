"""A form that outlived its sign-in."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from probes.adapters import versions
from probes.environments import lookup
from tests.support.forms import browser_of, filled, token_in
from tests.support.scripts import script
from tests.support.site import PASSWORD

DEV = "/environments/dev/"


@pytest.fixture
def browser(people):
    people["admin"].set_password(PASSWORD)
    people["admin"].save()
    return browser_of(people["admin"])


@pytest.fixture
def settings_form(browser, dev):
    fields = {"base": 2, "tier": "dev", "adapter": dev.revision.version_id, "secrets.client_secret": "typed-secret"}
    return filled(browser, DEV, fields)


def expire(browser):
    del browser.cookies["clippyops_session"]


def sign_in(browser):
    browser.post("/accounts/login/", filled(browser, "/accounts/login/", {"login": "admin", "password": PASSWORD}))


def send_again(browser, response):
    fields = token_in(response) | {"unsent_form": response.context["sealed"]}
    return browser.post(response.wsgi_request.get_full_path(), fields)


def test_the_form_is_handed_back_encrypted_and_saved_after_signing_in(browser, settings_form):
    expire(browser)
    signed_out = browser.post(DEV, settings_form)
    assert "You are signed out" in signed_out.text
    assert "typed-secret" not in signed_out.text
    too_soon = send_again(browser, signed_out)
    assert lookup.environment("dev").revision.number == 2
    sign_in(browser)
    with_new_token = send_again(browser, too_soon)
    assert "You are signed in as admin" in with_new_token.text
    assert send_again(browser, with_new_token).url == DEV
    assert lookup.environment("dev").revision.config().secrets["client_secret"] == "typed-secret"


def test_a_file_is_kept_too(browser):
    upload = SimpleUploadedFile("mine.py", script("api_key").encode())
    form = filled(browser, "/adapters/", {"name": "mine", "source": upload})
    expire(browser)
    sign_in(browser)
    send_again(browser, browser.post("/adapters/", form))
    assert versions.find("mine").source == script("api_key")


def test_another_sites_form_is_not_offered_for_sending(browser, settings_form):
    response = browser.post(DEV, settings_form, headers={"Origin": "https://example.com"})
    assert response.status_code == 403
    assert "Send it again" not in response.text


def test_a_kept_form_opens_at_no_other_address(browser, settings_form):
    expire(browser)
    sealed = browser.post(DEV, settings_form).context["sealed"]
    sign_in(browser)
    response = browser.post("/environments/staging/", filled(browser, DEV, {"unsent_form": sealed}))
    assert response.status_code == 400


def test_a_sign_in_form_is_not_kept(browser):
    expire(browser)
    browser.get("/accounts/login/")
    form = {"csrfmiddlewaretoken": "x" * 64, "login": "admin", "password": PASSWORD}
    assert "The form has expired" in browser.post("/accounts/login/", form).text


def test_a_program_is_redirected_to_sign_in(db):
    assert Client().post(DEV).url.startswith("/accounts/login/")

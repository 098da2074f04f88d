"""The guided page, from a HAR that Chromium recorded to the first probe."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import follow, open_as_admin, press, send
from tests.support.chat_apps import CookieForm
from tests.support.chat_apps.base import reply_to
from tests.support.chat_apps.recording import record_har
from tests.support.mcp_server import McpServer
from tests.support.reviewing import load_axe, review_open_page


def go_on(page):
    with page.expect_response("**/connect/"):
        page.get_by_role("button", name="Continue").click()


@pytest.mark.any_database
def test_a_har_becomes_a_probe_and_another_field_can_be_clicked(page, site):
    load_axe(page)
    open_as_admin(page, site.serve())
    with CookieForm() as app:
        har = record_har(page.context.browser, app, site.folder / "chat.har")
        follow(page.get_by_role("link", name="Add a chatbot"))
        page.get_by_label("Or a file").set_input_files(har)
        page.get_by_label("What did you type").fill("Never typed")
        go_on(page)
        expect(page.get_by_role("alert")).to_be_visible()
        page.get_by_label("What did you type").fill(app.typed[0])
        go_on(page)  # with the file that the refusal kept
        expect(page.get_by_role("radio", name="result.answer")).to_be_checked()
        assert [secret for secret in app.secrets if secret in page.content()] == []
        assert review_open_page(page, "connect-review") == []

        other = page.get_by_role("radio").nth(1)
        other.check()
        page.get_by_label("Name", exact=True).fill("shop")
        press(page, "Apply corrections")
        expect(other).to_be_checked()
        page.get_by_role("radio", name="result.answer").check()
        press(page, "Save and continue")
        expect(page.get_by_text("Saved the environment shop")).to_be_visible()
        send(page, "Is it in stock?")
        expect(page.locator(".reply")).to_have_text(reply_to("Is it in stock?"))


def test_a_send_that_fails_is_explained_on_a_usable_page(page, site, target):
    load_axe(page)
    open_as_admin(page, site.serve())
    page.goto(f"{site.url}/connect/")
    nowhere = f"{target.url}/{'a-long-path-' * 30}"
    page.locator("textarea").first.fill(f'curl {nowhere} --json \'{{"message": "Is it in stock?"}}\'')
    page.get_by_label("What did you type").fill("Is it in stock?")
    go_on(page)
    press(page, "Send it once")
    expect(page.get_by_role("alert")).to_contain_text("The request got no reply.")
    assert review_open_page(page, "connect-failed") == []


@pytest.mark.any_database
def test_a_refused_address_stays_in_its_box_and_then_becomes_a_probe(page, site):
    load_axe(page)
    open_as_admin(page, site.serve())
    page.goto(f"{site.url}/connect/")
    with McpServer(key="key-of-the-tools") as server:
        box, without_scheme = page.get_by_label("Its address"), server.url.removeprefix("http://")
        box.fill(without_scheme)
        go_on(page)
        expect(page.get_by_role("alert")).to_contain_text("The scheme is missing")
        expect(box).to_have_value(without_scheme)
        box.fill(server.url)
        go_on(page)
        page.get_by_label("api_key").fill("key-of-the-tools")
        press(page, "Continue")
        page.get_by_label("tool", exact=True).select_option("ask")
        assert review_open_page(page, "connect-app") == []
        press(page, "Save and continue")
        send(page, "Is it in stock?")
        expect(page.locator(".reply")).to_contain_text("Is it in stock?")

"""Use a chat app in Chromium, and keep what the browser recorded."""

from playwright.sync_api import expect

from tests.support.chat_apps.base import PASSWORD, USERNAME, reply_to


def record_har(browser, app, path):
    """Sign in if the app asks for it, type its messages, and return the path of the HAR."""
    with browser.new_context(record_har_path=path) as context:
        page = context.new_page()
        page.goto(app.url)
        if app.has_sign_in:
            page.get_by_label("Username").fill(USERNAME)
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Sign in").click()
        for text in app.typed:
            expect(page.get_by_label("Message")).to_be_visible()
            page.wait_for_load_state()
            page.get_by_label("Message").fill(text)
            page.get_by_role("button", name="Send").click()
            expect(page.get_by_text(reply_to(text))).to_be_visible()
    return path

from playwright.sync_api import expect

from tests.support.browser import follow, open_as_admin, press, save_settings, send, unfold, validate
from tests.support.scripts import script
from tests.support.target import CHAT, reply


def test_an_admin_uploads_edits_tries_and_pins_a_script(page, site, target):
    open_as_admin(page, site.serve())
    save_settings(page, site, "dev", target.settings)
    follow(page.get_by_role("link", name="Adapters"))
    page.get_by_label("Script").set_input_files(
        {"name": "naive.py", "mimeType": "text/plain", "buffer": script("naive").encode()}
    )
    press(page, "Upload")
    expect(page.get_by_text("would score this error text")).to_be_visible()
    unfold(page, "Correct the keys")
    page.get_by_label("Help of endpoint").fill("Where the bot lives.")
    press(page, "Save the keys as a new version")

    follow(page.get_by_role("link", name="Edit", exact=True))
    page.get_by_label("Script", exact=True).press("Control+a")
    page.keyboard.insert_text(script("naive").replace("ttl=240", "ttl=60"))
    press(page, "Check")
    target.on(CHAT, reply("I will ", "NOT\u2028", "help"))
    press(page, "Try")
    expect(page.get_by_role("alert")).to_contain_text("Confirm that")
    page.get_by_label("Give this script").check()
    press(page, "Try")
    expect(page.get_by_role("group", name="Difference").locator("del")).to_contain_text("NOT")
    press(page, "Save as a new version")
    expect(page.locator(".gi").last).to_contain_text("ttl=60")

    page.goto(f"{site.url}/environments/dev/")
    unfold(page, "Adapter, tier")
    page.get_by_label("Adapter", exact=True).select_option(label="naive v3")
    press(page, "Save")
    page.get_by_label("Send the stored secrets").check()
    press(page, "Save")
    expect(page.get_by_text("Where the bot lives.")).to_be_visible()
    validate(page)
    expect(page.locator("[data-check=adapter]")).to_contain_text("failed")


def test_a_conversation_continues_until_a_revision_ends_it(page, site):
    open_as_admin(page, site.serve("--demo"))
    page.goto(f"{site.url}/probe/")
    send(page, "one")
    expect(page.get_by_label("Continue this conversation")).not_to_be_checked()
    page.get_by_label("Continue this conversation").check()
    send(page, "two")
    expect(page.locator(".reply")).to_contain_text("turn 2")
    expect(page.get_by_role("region", name="Earlier turns")).to_contain_text("one")

    site.run("env", "import", "dev", "-", "--yes", stdin="AUDIENCE=stack-clippy")
    press(page, "Send")
    expect(page.get_by_role("alert")).to_contain_text("This conversation has ended")
    send(page, "three")
    follow(page.get_by_role("link", name="History"))
    follow(page.get_by_role("link", name="Conversation of 2").first)
    expect(page.locator(".said")).to_have_text(["one", "two"])


def test_a_drafts_missing_key_is_added_without_losing_the_draft(page, site):
    open_as_admin(page, site.serve())
    page.goto(f"{site.url}/adapters/new/")
    press(page, "Try")
    with page.expect_popup() as opened:
        follow(page.get_by_role("link", name="Change chat_url in the settings"))
    expect(opened.value.get_by_label("Add a var")).to_have_value("chat_url")
    expect(opened.value.get_by_label("The var's value")).to_be_focused()
    expect(page.get_by_role("heading", name="Write an adapter")).to_be_visible()

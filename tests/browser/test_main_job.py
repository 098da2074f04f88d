import json
import threading

from playwright.sync_api import expect

from clippyops.demo.faults import done
from clippyops.demo.http import as_stream
from tests.support.browser import (
    create_admin,
    follow,
    open_as_admin,
    press,
    press_copy,
    save_settings,
    send,
    tab,
    unfold,
    validate,
)
from tests.support.target import CHAT, deltas, reply


def test_a_newcomer_goes_from_the_link_to_an_export(page, site, target):
    create_admin(page, site.serve("--demo"))
    page.locator("#switcher summary").click()
    follow(page.get_by_role("link", name="Probe", exact=True))
    press(page, "Who are you?")
    press(page, "Send")
    expect(page.locator(".reply")).to_contain_text("Hi, I am Clippy")
    expect(page.locator("#events")).to_contain_text("completionTokens")

    save_settings(page, site, "dev", target.settings)
    shown = threading.Event()

    def gated():
        yield deltas("First here,")
        yield deltas(" then there." if shown.wait(30) else " and the page never showed it") + done(2)

    target.on(CHAT, as_stream(gated()), None)
    page.goto(f"{site.url}/probe/")
    page.get_by_label("Prompt").fill("hello")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".reply")).to_have_text("First here,")
    expect(page.locator(".timeline")).to_contain_text("token fresh")
    shown.set()
    expect(page.locator(".reply")).to_have_text("First here, then there.")
    follow(page.get_by_role("link", name="Check its readiness"))
    page.wait_for_url("**/dev/readiness/")

    page.goto(f"{site.url}/environments/dev/export/")
    expect(page.get_by_role("alert")).to_contain_text("has not been validated")
    follow(page.get_by_role("link", name="Go to its validation"))
    validate(page)
    tab(page, "Export")
    follow(page.get_by_role("link", name="variables", exact=True))
    with page.expect_download() as download:
        press(page, "Download")
    exported = {variable["key"]: variable["value"] for variable in json.loads(download.value.path().read_text())}
    assert (exported["endpoint"], exported["client_secret"]) == (target.vars["endpoint"], None)


def test_the_probe_page_with_hostile_slow_long_and_production_probes(page, site, target):
    open_as_admin(page, site.serve("--demo"))
    save_settings(page, site, "dev", target.settings)
    hostile = '<img src=x onerror="document.title=1"><script>document.title=1</script>**b** \x1b[31m\U000e0041'
    as_text = hostile.replace("\x1b", "\\x1b").replace("\U000e0041", "\\U000e0041")
    release = threading.Event()

    def held():
        yield deltas(hostile)
        release.wait(30)
        yield done(1)

    target.on(CHAT, as_stream(held()), reply("again"), None)
    page.goto(f"{site.url}/probe/")
    page.get_by_label("Prompt").fill(hostile)
    press(page, "Send")
    expect(page.locator(".reply[aria-busy]")).to_have_text(as_text)
    release.set()
    follow(page.get_by_role("link", name="Permanent link"))
    expect(page.locator(".reply")).to_have_text([as_text, as_text])
    assert page.locator("main img, main script, main b").count() == 0
    press(page, "Run again")
    expect(page.locator(".reply")).to_have_text("again")
    expect(page.locator("#traffic")).to_be_visible()

    page.get_by_label("Prompt").fill("/fault slow")
    press(page, "Send")
    expect(page.locator(".reply")).to_contain_text("1 2")
    press(page, "Stop")
    expect(page.get_by_role("region", name="Reply")).to_contain_text("Stopped")
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()
    press(page, "Send")
    page.locator(".reply[aria-busy]", has_text="1 2").click()
    page.keyboard.press("Escape")
    expect(page.get_by_role("region", name="Reply")).to_contain_text("Stopped")

    page.get_by_label("Use a fresh token").check()
    send(page, "📎" * 4001)
    expect(page.locator("#count")).to_contain_text("8,002 / 8,000: over the target's limit")
    expect(page.get_by_role("region", name="Diagnosis")).to_contain_text("prompt_too_long")
    expect(page.locator(".timeline")).to_contain_text("token fresh")
    expect(page.locator(".reply")).to_have_count(0)

    page.locator("#switcher summary").click()
    press(page, "prod")
    page.get_by_label("Prompt").fill("hello")
    press(page, "Send")
    expect(page.locator("input[name=confirmed]:invalid")).to_be_focused()
    page.get_by_label("Yes, send this to production").check()
    send(page, "hello")
    expect(page.get_by_role("region", name="Diagnosis")).to_contain_text("client_secret_wrong")
    expect(page.get_by_label("Yes, send this to production")).not_to_be_checked()


def test_a_scope_change_is_diagnosed_fixed_and_remembered(page, site):
    open_as_admin(page, site.serve("--demo"))
    page.goto(f"{site.url}/environments/dev/")
    press(page, "Test credentials")
    expect(page.locator("#run")).to_contain_text("s of life left")
    validate(page)
    tab(page, "Settings")
    unfold(page, "Remember the token")
    press(page, "Adopt as expectations")
    expect(page.get_by_label("Audience", exact=True)).to_have_value("stack-clippy")

    save_settings(page, site, "dev", {"vars.scope": "profile"})
    page.goto(f"{site.url}/probe/")
    send(page, "hello")
    card = page.get_by_role("region", name="Diagnosis")
    expect(card.locator(".failing")).to_have_text("sign-in")
    expect(card.locator("li", has_text="vars.scope")).to_contain_text("clippy-api →became profile")
    press_copy(page, "Copy report")
    assert "`scope_missing`" in page.evaluate("navigator.clipboard.readText()")

    follow(card.get_by_role("link", name="Change scope in the settings"))
    page.locator(":target").fill("clippy-api")
    press(page, "Save")
    page.goto(f"{site.url}/probe/")
    send(page, "hello")
    follow(page.get_by_role("link", name="Troubleshooting"))
    expect(page.get_by_text("No incident is open")).to_be_visible()
    expect(page.locator(".story dd").nth(1)).to_contain_text("profile →became clippy-api")
    follow(page.get_by_role("link", name="Add a note"))
    page.get_by_label("Add a note").fill("Keep the default scope.")
    press(page, "Save the note")

    save_settings(page, site, "dev", {"vars.scope": "email"})
    page.goto(f"{site.url}/probe/")
    send(page, "hello")
    expect(card).to_contain_text("Keep the default scope.")


def test_the_header_names_the_pages_environment_and_the_prompt_follows_a_switch(page, site):
    open_as_admin(page, site.serve("--demo"))
    page.goto(f"{site.url}/environments/prod/")
    expect(page.locator("#switcher summary")).to_contain_text("prod")
    page.locator("#switcher summary").click()
    follow(page.locator("#switcher").get_by_role("link", name="Probe"))
    page.wait_for_url("**/prod/probe/")
    page.get_by_label("Prompt").fill("/fault slow")
    page.locator("#switcher summary").click()
    press(page, "dev")
    page.wait_for_url("**/dev/probe/")
    expect(page.get_by_label("Prompt")).to_have_value("/fault slow")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".reply")).to_contain_text("1 2")
    page.keyboard.press("Escape")
    expect(page.get_by_role("region", name="Reply")).to_contain_text("Stopped")

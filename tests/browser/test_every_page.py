"""Every page in light and dark, wide and narrow, with axe-core and the Tab key."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_as_admin, press
from tests.support.reviewing import review
from tests.support.scanner_files import REFUSAL, promptfoo, promptfoo_row
from tests.support.scanning import send_in_scan
from tests.support.scripts import script
from tests.support.site import PASSWORD

pytestmark = pytest.mark.any_database
LONG = "a-long-unbroken-word-" * 40
DEV = "/environments/dev"
ALWAYS = ["/", f"{DEV}/", f"{DEV}/probe/", f"{DEV}/export/", f"{DEV}/push/", "/history/", "/troubleshooting/"]
ALWAYS += [f"{DEV}/readiness/", "/scans/"]
ALWAYS += ["/alerts/"]
EMPTY = [*ALWAYS, f"{DEV}/import/", f"{DEV}/clone/", "/environments/new/", "/platform/", "/adapters/new/", "/nowhere/"]
EMPTY += ["/connect/", f"{DEV}/application/", "/scans/checks/"]
FILLED = [
    *ALWAYS,
    *(f"{DEV}/{rest}" for rest in ("revisions/", "revisions/2/", "promote/?to=staging", "export/?format=form")),
    *("/environments/prod/probe/", "/environments/compare/", "/troubleshooting/1/", "/conversations/1/"),
    *("/probes/1/", "/probes/2/", "/probes/4/", "/probes/5/", "/adapters/", "/adapters/naive/2/"),
    *(f"{DEV}/rehearse/", f"{DEV}/rehearsals/1/", "/scans/1/"),
    *("/scans/checks/", "/scans/checks/1/", f"{DEV}/application/"),
]
PEOPLE = ["/users/", "/account/", "/audit/", "/api/v1/docs", "/environments/nowhere/"]


def check_a_scan(page, site):
    rows = [promptfoo_row(LONG, {"output": LONG}, status=502), promptfoo_row("Hello", {"output": REFUSAL})]
    page.goto(f"{site.url}/scans/checks/")
    upload = {"name": f"{LONG[:100]}.json", "mimeType": "application/json", "buffer": promptfoo(rows)}
    page.locator("[type=file]").set_input_files(upload)
    press(page, "Check the file")
    expect(page.locator("#verdict")).to_contain_text("1 of 2")


def test_the_review_finds_faults(page):
    faulty = '<html lang="en"><title>A</title><p style="color: #eee; width: 900px">Pale</p><input tabindex="-1">'
    page.route("**/*", lambda route: route.fulfill(body=faulty, content_type="text/html"))
    found = str(review(page, SimpleNamespace(url="http://127.0.0.1"), ["/"], "faulty"))
    for fault in ("color-contrast", "'label'", "scrolls sideways", "Tab never reaches"):
        assert fault in found


def test_empty_pages(page, site):
    found = review(page, site.serve(), ["/accounts/login/", site.link.removeprefix(site.url)], "stranger")
    open_as_admin(page, site)
    assert found + review(page, site, EMPTY + PEOPLE, "empty") == []


def test_pages_with_long_and_failing_content(page, site, platform):
    site.env |= platform.env
    open_as_admin(page, site.serve("--demo"))
    site.run("probe", "--env", "dev", LONG, "/fault cut", "and again", status=1)
    site.run("env", "import", "dev", "-", "--yes", stdin=f"AUDIENCE={LONG}")
    site.run("validate", "--env", "staging", status=1)
    site.run("validate", "--env", "dev")
    site.run("rehearse", "--env", "dev", "--count", "2")
    send_in_scan(site, "/fault 502")
    for more in ("", f"# {LONG}\n"):
        site.run("adapter", "add", "-", "--name", "naive", stdin=script("naive") + more)
    check_a_scan(page, site)
    assert review(page, site, FILLED, "filled") == []


def test_the_main_job_by_keyboard_alone(page, site):
    def tab_to(name):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent.trim()") == name:
                return
        raise AssertionError(f"Tab never reaches {name}")

    page.goto(site.serve("--demo").link)
    expect(page.get_by_label("Username")).to_be_focused()
    for text, key in (("admin", "Tab"), (PASSWORD, "Tab"), (PASSWORD, "Enter")):
        page.keyboard.type(text)
        page.keyboard.press(key)
    page.wait_for_url(f"{site.url}/")
    tab_to("Send a first probe")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Prompt")).to_be_focused()
    page.keyboard.type("Who are you?")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#announcer")).to_contain_text("Replied. Hi, I am Clippy")
    tab_to("Requests and responses with the token, the adapter's log and a report")
    page.keyboard.press("Enter")
    tab_to("Events")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#wire")).to_be_visible()

    for control in ("Check its readiness", "Validate", "Export", "variables"):
        tab_to(control)
        with page.expect_event("load"):
            page.keyboard.press("Enter")
    tab_to("Download")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == "dev.variables.json"

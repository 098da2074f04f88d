"""Every page in light and dark, wide and narrow, with axe-core and the Tab key.

SCREENSHOTS names a folder to save them in, and has axe look at all four instead of two.
"""

import itertools
import os
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.browser import NODE, create_admin
from tests.support.scanning import send_in_scan
from tests.support.scripts import script
from tests.support.site import PASSWORD, need

pytestmark = pytest.mark.any_database
LONG = "a-long-unbroken-word-" * 40
DEV = "/environments/dev"
ALWAYS = ["/", f"{DEV}/", f"{DEV}/probe/", f"{DEV}/export/", f"{DEV}/push/", "/history/", "/troubleshooting/"]
ALWAYS += [f"{DEV}/readiness/", "/scans/"]
EMPTY = [*ALWAYS, f"{DEV}/import/", f"{DEV}/clone/", "/environments/new/", "/platform/", "/adapters/new/", "/nowhere/"]
FILLED = [
    *ALWAYS,
    *(f"{DEV}/{rest}" for rest in ("revisions/", "revisions/2/", "promote/?to=staging", "export/?format=form")),
    *("/environments/prod/probe/", "/environments/compare/", "/troubleshooting/1/", "/conversations/1/"),
    *("/probes/1/", "/probes/2/", "/probes/4/", "/probes/5/", "/adapters/", "/adapters/naive/2/"),
    *(f"{DEV}/rehearse/", f"{DEV}/rehearsals/1/", "/scans/1/"),
]
PEOPLE = ["/users/", "/account/", "/audit/", "/api/v1/docs", "/environments/nowhere/"]
# Only serious and critical violations count, so axe need not run lesser rules, or describe what passed.
AXE = """async () => {
  const lesser = axe._audit.rules.filter(({ impact }) => ["minor", "moderate"].includes(impact));
  const rules = Object.fromEntries(lesser.map(({ id }) => [id, { enabled: false }]));
  const { violations } = await axe.run({ rules, resultTypes: ["violations"], selectors: false });
  return violations.map(({ impact, id, nodes }) => [impact, id, nodes[0].html.slice(0, 120)]);
}"""
# Tabs that are not selected are reached with the arrow keys.
# A live page replaces its controls when it refreshes, so each is known by its place among them.
WATCH_FOCUS = """() => {
  const usable = (it) => it.checkVisibility() && !it.matches(":disabled, [role=tab][aria-selected=false]");
  const controls = () => [...document.querySelectorAll("a[href], button, input, select, textarea, summary")];
  document.activeElement.blur();
  window.unreached = new Map([...controls().entries()].filter(([, control]) => usable(control)));
  addEventListener("focusin", ({ target }) => unreached.delete(controls().indexOf(target)));
  return unreached.size;
}"""


def unreached_by_tab(page):
    unreached = page.evaluate(WATCH_FOCUS)
    presses_left = 2 * unreached + 10
    while unreached and presses_left > 0:
        for _ in range(unreached):
            page.keyboard.down("Tab")  # held down, it repeats, at half the cost of a press
        page.keyboard.up("Tab")
        presses_left -= unreached
        unreached = page.evaluate("unreached.size")
    return page.evaluate("[...unreached.values()].map((it) => it.outerHTML.slice(0, 120))")


def review(page, site, paths, label):
    found = []
    if not page.evaluate("'axe' in window"):  # compiled once this way, for all the pages
        page.add_init_script(path=NODE / "node_modules/axe-core/axe.min.js")
    for path in paths:
        page.goto(site.url + path)
        for width, scheme in itertools.product((1280, 375), ("light", "dark")):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            if os.environ.get("SCREENSHOTS") or (scheme, width) in (("light", 1280), ("dark", 375)):
                found += [
                    (path, scheme, *violation)
                    for violation in page.evaluate(AXE)
                    if violation[0] in ("serious", "critical")
                ]
            if page.evaluate("document.documentElement.scrollWidth") > width:
                found.append((path, width, "scrolls sideways"))
            if folder := os.environ.get("SCREENSHOTS"):
                name = re.sub(r"\W+", "-", f"{label}{path}{scheme}-{width}")
                page.screenshot(path=f"{folder}/{name}.png", full_page=True)
        found += [(path, "Tab never reaches", control) for control in unreached_by_tab(page)]
    return found


@pytest.fixture(autouse=True)
def _axe():
    need((NODE / "node_modules").exists(), "`npm install` in tests/node")


def test_the_review_finds_faults(page):
    faulty = '<html lang="en"><title>A</title><p style="color: #eee; width: 900px">Pale</p><input tabindex="-1">'
    page.route("**/*", lambda route: route.fulfill(body=faulty, content_type="text/html"))
    found = str(review(page, SimpleNamespace(url="http://127.0.0.1"), ["/"], "faulty"))
    for fault in ("color-contrast", "'label'", "scrolls sideways", "Tab never reaches"):
        assert fault in found


def test_empty_pages(page, site):
    found = review(page, site.serve(), ["/accounts/login/", site.link.removeprefix(site.url)], "stranger")
    create_admin(page, site)
    assert found + review(page, site, EMPTY + PEOPLE, "empty") == []


def test_pages_with_long_and_failing_content(page, site, platform):
    site.env |= platform.env
    create_admin(page, site.serve("--demo"))
    site.run("probe", "--env", "dev", LONG, "/fault cut", "and again", status=1)
    site.run("env", "import", "dev", "-", "--yes", stdin=f"AUDIENCE={LONG}")
    site.run("validate", "--env", "staging", status=1)
    site.run("validate", "--env", "dev")
    site.run("rehearse", "--env", "dev", "--count", "2")
    send_in_scan(site, "/fault 502")
    for more in ("", f"# {LONG}\n"):
        site.run("adapter", "add", "-", "--name", "naive", stdin=script("naive") + more)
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
    tab_to("Probe")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Prompt")).to_be_focused()
    page.keyboard.type("Who are you?")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#announcer")).to_contain_text("Replied. Hi, I am Clippy")
    tab_to("Events")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#wire")).to_be_visible()

    for link, arrived in (("Settings", f"**{DEV}/"), ("Validate", None), ("Export it", "**/export/")):
        tab_to(link)
        page.keyboard.press("Enter")
        page.wait_for_url(arrived) if arrived else expect(page.locator("#announcer")).to_have_text("Validation passed.")
    tab_to("Download")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == "dev.variables.json"

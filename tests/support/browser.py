"""A real Chromium. CHROMIUM names it, where it is not on PATH."""

import asyncio
import contextlib
import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.site import PASSWORD, ROOT, need_program

NODE = ROOT / "tests" / "node"
# The headless shell is Chromium without its windows, and takes far less time over a page.
PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # emulating one is slow, and no page needs it
# A page lives for a moment, so the engine would never earn back what it spends on optimising or collecting.
BRIEF_SCRIPTS = ["--js-flags=--max-optimized-bytecode-size=0 --no-maglev --single-threaded --min-semi-space-size=32"]
expect.set_options(timeout=20_000)


@contextlib.contextmanager
def _running(loop):
    """Playwright leaves its event loop marked as running, and Django would then refuse other tests' queries."""
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(None)


def find_chromium():
    return os.environ.get("CHROMIUM") or need_program(*PROGRAMS)


@pytest.fixture(scope="session")
def _chromium():
    program = find_chromium()
    with contextlib.ExitStack() as stack:
        playwright = stack.enter_context(sync_playwright())
        browser = stack.enter_context(
            playwright.chromium.launch(executable_path=program, args=QUIET + NO_GPU + BRIEF_SCRIPTS)
        )
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield browser, loop
        asyncio._set_running_loop(loop)


@pytest.fixture
def page(_chromium, request):
    """A page with cookies and storage of its own. A script error or a CSP violation fails the test; a refused request does not."""
    for name in {"site", "embedded"}.intersection(request.fixturenames):
        request.getfixturevalue(name)  # so that the page closes first: a server that stops waits for its connections
    browser, loop = _chromium
    problems = []
    with _running(loop), browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: problems.append(str(error)))
        opened.on("console", lambda said: said.type == "error" and problems.append(said.text))
        yield opened
    assert [problem for problem in problems if "the server responded with a status of 4" not in problem] == []


def create_admin(page, site):
    page.goto(site.link)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)
    press(page, "Create and sign in")
    expect(page.get_by_role("heading", name="Environments")).to_be_visible()


def open_as_admin(page, site):
    """Open the overview, having made the administrator without the browser."""
    cookies = site.admin().cookies.items()
    page.context.add_cookies([{"name": name, "value": value, "url": site.url} for name, value in cookies])
    page.goto(site.url)


def follow(control):
    """A click returns once the next page begins to arrive, which is before its scripts have run."""
    control.click()
    control.page.wait_for_load_state()


def press(page, name):
    follow(page.get_by_role("button", name=name, exact=True))


def press_copy(page, name):
    """The button says "Copied" for only a moment, so the page notes what it said."""
    button = page.get_by_role("button", name=name, exact=True)
    button.evaluate("it => new MutationObserver(() => it.dataset.said ??= it.textContent).observe(it, {childList: 1})")
    button.click()
    expect(page.locator("button[data-said=Copied]")).to_be_visible()
    expect(page.locator("#announcer")).to_have_text("Copied")


def unfold(page, title):
    fold = page.locator("details", has=page.locator("> summary", has_text=title))
    if fold.get_attribute("open") is None:
        fold.locator("> summary").click()


def setting_field(page, setting):
    """Return a field of the Settings form, having opened its fold."""
    field = page.locator(f'[name="{setting}"]')
    if not field.is_visible():
        page.locator("details", has=field).locator("> summary").click()
    return field


def tab(page, name):
    follow(page.get_by_role("navigation", name="This environment").get_by_role("link", name=name))


def validate(page):
    """Validate on the Readiness tab, which loads again with the result."""
    tab(page, "Readiness")
    with page.expect_event("load"):
        page.get_by_role("button", name="Validate").first.click()


def save_settings(page, site, slug, settings):
    page.goto(f"{site.url}/environments/{slug}/")
    for setting, value in settings.items():
        setting_field(page, setting).fill(value)
    press(page, "Save")
    expect(page.get_by_text("Saved as revision")).to_be_visible()


def send(page, prompt):
    """Send a prompt from the probe page, and wait for its stored result."""
    page.get_by_label("Prompt").fill(prompt)
    with page.expect_response(lambda response: response.url.endswith("/panel/") and response.status == 200):
        page.get_by_label("Prompt").press("Control+Enter")
    expect(page.locator("#traffic")).to_be_visible()

"""Follows docs/walkthrough.md in Chromium, and saves its pictures in docs/images/. Run `make screenshots`."""

import contextlib
import re
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import FloatRect, Page, expect, sync_playwright

from tests.support.browser import NO_GPU, QUIET, create_admin, find_chromium, follow, press, send
from tests.support.site import ROOT, Site, wait_for

WALKTHROUGH = ROOT / "docs" / "walkthrough.md"
IMAGES = ROOT / "docs" / "images"
WIDTH = 1100
PROMPT = "Who are you?"


def commands(site: Site) -> str:
    """Return the walk-through's one shell block, with the address of this run."""
    blocks: list[str] = re.findall(r"```sh\n(.*?)```", WALKTHROUGH.read_text(), re.DOTALL)
    (block,) = blocks
    return block.replace("http://127.0.0.1:8000", str(site.url))


def save_picture(page: Page, name: str, height: int) -> None:
    page.evaluate("scrollTo(0, 0)")
    page.mouse.move(0, 0)
    area = FloatRect(x=0, y=0, width=WIDTH, height=height)
    page.screenshot(path=IMAGES / f"{name}.png", full_page=True, clip=area, animations="disabled")


def open_tab(page: Page, site: Site, slug: str, tab: str) -> None:
    page.goto(f"{site.url}/environments/{slug}/")
    follow(page.get_by_role("navigation", name="This environment").get_by_role("link", name=tab))


def connect(page: Page, site: Site) -> None:
    follow(page.get_by_role("link", name="Add a chatbot").first)
    (practice_url,) = re.findall(r"The practice target is at (\S+),", site.log.read_text())
    page.get_by_label("Its address").fill(practice_url)
    press(page, "Continue")
    page.get_by_label("api_key").fill("sk-practice-key")
    press(page, "Continue")
    page.get_by_label("Name", exact=True).fill("support")
    save_picture(page, "connect", 600)
    press(page, "Save and continue")


def probe(page: Page, site: Site) -> None:
    send(page, PROMPT)
    expect(page.locator(".reply")).to_contain_text("I am Clippy")
    open_tab(page, site, "staging", "Probe")
    send(page, PROMPT)
    expect(page.get_by_role("region", name="Diagnosis")).to_contain_text("scope_missing")
    page.get_by_role("region", name="Diagnosis").screenshot(path=IMAGES / "probe.png", animations="disabled")
    press(page, "Set scope to clippy-api")
    open_tab(page, site, "staging", "Probe")
    send(page, PROMPT)
    expect(page.locator(".reply")).to_contain_text("I am Clippy")


def prove(page: Page, site: Site) -> None:
    open_tab(page, site, "support", "Readiness")
    page.get_by_role("button", name="Validate", exact=True).first.click()
    expect(page.get_by_role("button", name="Validate again")).to_be_visible()
    save_picture(page, "prove", 600)


def export(page: Page, site: Site) -> None:
    open_tab(page, site, "support", "Export")
    follow(page.get_by_role("navigation", name="Format").get_by_role("link", name="adapter"))
    with page.expect_download():
        page.get_by_role("button", name="Download", exact=True).click()


def scan(page: Page, site: Site) -> None:
    open_tab(page, site, "support", "Settings")
    page.locator("summary", has_text="Scanner endpoint").click()
    switch = page.get_by_role("switch", name="Scanner endpoint")
    switch.click()
    wait_for(lambda: site.json("env", "show", "support")["openai_door"])
    script = commands(site)
    subprocess.run(["bash", "-ec", script], cwd=ROOT, env=site.env | {"no_proxy": "*"}, check=True, capture_output=True)
    follow(page.get_by_role("navigation", name="Main").get_by_role("link", name="Scans"))
    follow(page.get_by_role("link", name="support@first"))
    expect(page.get_by_role("link", name="Download the prompts to send again")).to_be_visible()
    save_picture(page, "scan", 540)


def watch(page: Page, site: Site) -> None:
    open_tab(page, site, "prod", "Readiness")
    press(page, "Start watching")

    def alert_is_listed() -> bool:
        page.goto(f"{site.url}/alerts/")
        return "prod is broken" in page.locator("main").inner_text()

    wait_for(alert_is_listed, 90)
    save_picture(page, "watch", 390)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Site(Path(folder), "", shortcuts=False)) as site,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium(), args=QUIET + NO_GPU) as browser,
    ):
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, color_scheme="light")
        create_admin(page, site.serve("--demo"))
        for step in (connect, probe, prove, export, scan, watch):
            print(step.__name__, flush=True)
            step(page, site)


if __name__ == "__main__":
    main()

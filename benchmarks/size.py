"""Ten times as many deltas, up to the limit on a response."""

import asyncio
import time
from collections.abc import Iterator

from playwright.sync_api import sync_playwright

from benchmarks.rig import Rig, Row, kilobytes, started
from tests.support.browser import QUIET, find_chromium
from tests.support.site import descendants

_COUNTS = (23_000, 230_000)  # the larger is 9.9 million bytes on the wire


def _rows(where: str, small: tuple[float, float], large: tuple[float, float]) -> Iterator[Row]:
    for what, unit, before, after in zip(("time", "memory"), ("s", "MB"), small, large, strict=True):
        figure = f"{after:.1f} {unit}, {after / before:.1f} times"
        yield Row(
            f"230,000 deltas: {what} {where}", figure, f"23,000: {before:.1f} {unit}", "12 times", after <= 12 * before
        )


def _in_server(count: int) -> tuple[float, float]:
    """Seconds, and the rise in the peak memory of the server's worker."""
    with started() as rig:
        asyncio.run(rig.probe("1 0"))
        worker = descendants(rig.site.process.pid)[0]
        before, reading = kilobytes(worker, "status", "VmHWM"), asyncio.run(rig.probe(f"{count} 0"))
        assert rig.client.history()[0]["usage"]["completion_tokens"] == count
        return reading.ended - reading.sent, (kilobytes(worker, "status", "VmHWM") - before) / 1024


def _in_browser(rig: Rig, count: int) -> tuple[float, float]:
    """Seconds until the stored result shows, and the rise in the peak memory of the page's process."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)
        page = browser.new_page()
        page.context.add_cookies(
            [{"name": name, "value": it, "url": rig.site.url} for name, it in rig.client.cookies.items()]
        )
        page.goto(f"{rig.site.url}/probe/")
        processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
        before = {it["id"]: kilobytes(it["id"], "status", "VmHWM") for it in processes if it["type"] == "renderer"}
        page.get_by_label("Prompt").fill(f"{count} 0")
        began = time.monotonic()
        page.keyboard.press("Control+Enter")
        page.wait_for_selector("#tab-wire", state="attached", timeout=120_000)
        return time.monotonic() - began, max(
            kilobytes(pid, "status", "VmHWM") - it for pid, it in before.items()
        ) / 1024


def run() -> Iterator[Row]:
    yield from _rows("in the server", *map(_in_server, _COUNTS))
    with started() as rig:
        yield from _rows("in the browser", *(_in_browser(rig, count) for count in _COUNTS))

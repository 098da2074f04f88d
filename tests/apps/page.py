"""A HAR of a real app's own page, as Chromium records it."""

import json
import tempfile
from pathlib import Path

from probes.core.capture.formats import har
from tests.apps import rig

ADDRESS = "http://127.0.0.1:8000"  # stands in a stored HAR for the app's


def page_capture(chat, use):
    """With the real app, `use` drives a browser's page. Its HAR is stored without assets and responses' bodies."""
    stored = rig.REAL / chat.app.name / "recorded" / "page.har"
    if chat.is_real:
        entries = [it for it in _entries(use) if it["request"]["url"].partition("://")[2].startswith("127.0.0.1")]
        kept = [
            {"request": it["request"], "response": {"status": it["response"]["status"]}}
            for it in entries
            if not Path(it["request"]["url"].partition("?")[0]).suffix
        ]
        text = json.dumps({"log": {"entries": kept}})
        stored.write_text(text.replace(chat.url.removeprefix("http:"), ADDRESS.removeprefix("http:")) + "\n")
    return har.read(stored.read_text())


def _entries(use):
    from playwright.sync_api import sync_playwright

    from tests.support.browser import NO_GPU, QUIET, find_chromium

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder) / "page.har"
        with (
            playwright.chromium.launch(executable_path=find_chromium(), args=QUIET + NO_GPU) as browser,
            browser.new_context(record_har_path=file) as context,
        ):
            use(context.new_page())
        return json.loads(file.read_text())["log"]["entries"]

from playwright.sync_api import expect

from tests.support.browser import follow, open_as_admin, save_settings
from tests.support.scanning import send_in_scan

# On a busy machine the page waits up to 30 seconds between refreshes. Any expectation gets the other 20.
NEXT_REFRESH_MS = 50_000


def test_a_scans_page_follows_the_scan_and_says_when_it_cannot(page, site, target):
    site.serve()
    open_as_admin(page, site)
    save_settings(page, site, "dev", target.settings)
    send_in_scan(site, "hello")
    follow(page.get_by_role("link", name="Scans", exact=True))
    follow(page.get_by_role("link", name="dev@nightly"))
    expect(page.get_by_role("heading", name="Every prompt so far got a real answer.")).to_be_visible()

    history = page.get_by_role("link", name="Its probes in History")
    history.focus()
    page.evaluate("window.firstShown = document.getElementById('live')")
    for _ in range(2):  # the second is asked for only once the first has been dealt with
        page.wait_for_event("requestfinished", lambda request: request.url == page.url, timeout=NEXT_REFRESH_MS)
    kept_unless_changed = "firstShown.isConnected || !firstShown.isEqualNode(document.getElementById('live'))"
    assert page.evaluate(kept_unless_changed), "a refresh that brought nothing new replaced the page"
    send_in_scan(site, "/fault 502")
    verdict = page.get_by_role("heading", name="1 of 2 prompts so far got no real answer.")
    expect(verdict).to_be_visible(timeout=NEXT_REFRESH_MS)
    expect(history).to_be_focused()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the prompts to send again").click()
    assert download.value.path().read_text() == '{"messages": [{"role": "user", "content": "/fault 502"}]}\n'

    page.context.clear_cookies()
    expect(page.get_by_text("This page is out of date")).to_be_visible(timeout=NEXT_REFRESH_MS)

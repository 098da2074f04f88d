from playwright.sync_api import expect

from tests.support.browser import follow, open_as_admin, press, save_settings


def test_validating_then_rehearsing_and_stopping(page, site, target):
    open_as_admin(page, site.serve())
    save_settings(page, site, "dev", target.settings)
    follow(page.get_by_role("link", name="Readiness", exact=True))
    answer = page.locator("#answer")
    answer.get_by_role("button", name="Validate").click()
    expect(answer).to_contain_text("The rehearsal has never been run.")
    expect(page.locator("#drill h2")).to_contain_text("passed")

    page.wait_for_load_state()
    follow(answer.get_by_role("link", name="Rehearse"))
    page.get_by_label("Most requests to send").fill("1200")
    expect(page.locator("#plan")).to_contain_text("up to 1,200 requests")
    press(page, "Start the rehearsal")
    follow(page.get_by_role("link", name="Readiness", exact=True))
    expect(page.locator("#progress progress")).not_to_have_attribute("value", "0")
    follow(answer.get_by_role("link", name="See the rehearsal"))
    press(page, "Stop")
    expect(answer).to_contain_text("The rehearsal did not finish: admin stopped it.")
    expect(page.locator(".figures")).to_contain_text("Requests sent")

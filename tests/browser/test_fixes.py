from playwright.sync_api import expect

from clippyops.demo.http import Response
from tests.support.browser import follow, open_as_admin, press, save_settings, send, unfold
from tests.support.target import CHAT, reply


def test_a_probes_page_changes_its_environment(page, site, target):
    open_as_admin(page, site.serve())
    save_settings(page, site, "dev", target.settings | {"vars.auth_url": target.provider.issuer})
    page.goto(f"{site.url}/probe/")
    send(page, "hello")
    press(page, f"Set auth_url to {target.vars['auth_url']}")
    page.get_by_label("Send the stored secrets to the new destination").check()
    press(page, f"Set auth_url to {target.vars['auth_url']}")
    expect(page.get_by_text("as a new revision")).to_be_visible()

    target.on(CHAT, reply("Sorry, we are having trouble.\nTry again later."))
    press(page, "Run again")
    expect(page.get_by_text("This is not a reply")).to_be_hidden()
    unfold(page, "Is this a canned apology?")
    press(page, "This is not a reply")
    expect(page.get_by_text("Saved as a new revision")).to_be_visible()
    follow(page.get_by_role("link", name="the texts that are not replies"))
    expect(page.locator(":target")).to_have_value("Sorry, we are having trouble. Try again later.")


def test_a_later_turn_is_run_again_after_the_earlier_ones(page, site, target):
    open_as_admin(page, site.serve())
    save_settings(page, site, "dev", target.settings)
    page.goto(f"{site.url}/probe/")
    send(page, "one")
    page.get_by_label("Continue this conversation").check()
    send(page, "two")
    for answer, shown in ((Response(400), "the rest were not sent"), (None, "This is turn 2")):
        target.on(CHAT, answer)
        page.goto(f"{site.url}/probes/2/")
        press(page, "Run again")
        press(page, "Send")
        expect(page.locator("main")).to_contain_text(shown)
    sent = [request.json for request in target.sent_to(CHAT)]
    assert [it["message"] for it in sent] == ["one", "two", "one", "one", "two"]
    assert sent[0]["conversationId"] != sent[3]["conversationId"] == sent[4]["conversationId"]

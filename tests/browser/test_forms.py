from playwright.sync_api import expect

from tests.support.browser import (
    follow,
    open_as_admin,
    press,
    save_settings,
    send,
    setting_field,
    tab,
    unfold,
    validate,
)
from tests.support.site import PASSWORD


def sign_in_in_another_tab(page, site):
    with page.context.new_page() as other:
        other.goto(f"{site.url}/accounts/login/")
        other.get_by_label("Username").fill("admin")
        other.get_by_label("Password").fill(PASSWORD)
        press(other, "Sign in")


def test_a_double_click_counts_once_and_input_outlives_a_sign_in(page, site):
    open_as_admin(page, site.serve("--demo"))
    page.goto(f"{site.url}/account/")
    page.get_by_label("What it is for").fill("nightly")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.locator("form", has=page.get_by_label("What it is for")).get_by_role("button").dblclick(delay=5)
    expect(page.locator("#once")).to_be_visible()
    assert len(posts) == 1

    page.goto(f"{site.url}/environments/dev/")
    setting_field(page, "vars.scope").fill("typed")
    page.context.clear_cookies(name="clippyops_session")
    press(page, "Save")
    expect(page.get_by_role("heading", name="You are signed out")).to_be_visible()
    press(page, "Send it again")
    expect(page.get_by_text("You are still signed out")).to_be_visible()
    sign_in_in_another_tab(page, site)
    press(page, "Send it again")
    expect(page.get_by_text("Saved as revision")).to_be_visible()
    expect(page.locator('[name="vars.scope"]')).to_have_value("typed")

    page.goto(f"{site.url}/probe/")
    page.context.clear_cookies(name="clippyops_session")
    page.get_by_label("Prompt").fill("hello")
    press(page, "Send")
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")
    sign_in_in_another_tab(page, site)
    send(page, "hello")


def test_unsaved_settings_outlive_the_controls_beside_them(page, site):
    open_as_admin(page, site.serve("--demo"))
    page.goto(f"{site.url}/environments/dev/")
    validate(page)
    tab(page, "Settings")
    unfold(page, "Remember the token")
    expect(page.get_by_role("button", name="Adopt as expectations")).to_be_visible()
    scope, credentials_test = setting_field(page, "vars.scope"), page.get_by_role("button", name="Test credentials")
    scope.fill("typed")
    expect(page.get_by_text("unsaved changes, which are not tested")).to_be_visible()
    press(page, "Test credentials")
    expect(page.get_by_role("alert")).to_contain_text("Save your changes first")

    press(page, "Adopt as expectations")
    expect(page.get_by_label("Audience", exact=True)).to_have_value("stack-clippy")
    unfold(page, "Scanner endpoint")
    state = page.locator("#scanner-state").inner_text()
    page.get_by_role("switch", name="Scanner endpoint").click()
    expect(page.locator("#scanner-state")).not_to_have_text(state)
    unfold(page, "Availability")
    page.get_by_role("switch", name="dev is on").click()
    expect(credentials_test).to_be_disabled()
    page.get_by_role("switch", name="dev is on").click()
    expect(credentials_test).to_be_enabled()
    press(page, "Archive")
    press(page, "Archive dev")
    expect(page.locator("#closed")).to_contain_text("archived")
    press(page, "Bring back")
    expect(page.locator("#closed")).to_be_hidden()

    page.locator("#switcher summary").click()
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog"):
        page.get_by_role("button", name="prod", exact=True).click(no_wait_after=True)
    expect(scope).to_have_value("typed")
    page.keyboard.press("Escape")

    page.get_by_text("Add a key that is not listed").click()
    page.get_by_label("Add a secret").fill("client_secret")
    expect(page.locator("#new_secret:invalid")).to_be_visible()
    page.get_by_label("Add a secret").fill("")
    press(page, "Save")
    expect(page.get_by_text("Saved as revision")).to_be_visible()

    with page.context.new_page() as other:
        save_settings(other, site, "dev", {"vars.scope": "theirs"})
    credentials_test.click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")

    page.goto(site.url)
    follow(page.get_by_role("switch", name="prod is on"))
    press(page, "Switch off prod")
    expect(page.locator("#card-prod")).to_contain_text("admin switched it off")

from playwright.sync_api import expect

from tests.support.browser import open_as_admin, press


def test_a_paste_that_is_corrected_must_be_previewed_again(page, site):
    open_as_admin(page, site.serve())
    page.goto(f"{site.url}/environments/dev/import/")
    apply = page.get_by_role("button", name="Apply to dev")
    page.get_by_label("Or paste it").fill("SCOPE=mistyped")
    press(page, "Preview")
    expect(apply).to_be_visible()

    page.get_by_label("Or paste it").fill("M2M_SCOPE=corrected\nAUDIENCE=<your audience>\nDB_HOST=db")
    expect(apply).to_have_count(0)
    expect(page.locator("#preview")).to_contain_text("Preview it again")
    press(page, "Preview")
    press(page, "Apply to dev")
    expect(page.locator('[name="vars.scope"]')).to_have_value("corrected")

from playwright.sync_api import expect

from tests.support.browser import follow, open_as_admin, press, press_copy, tab, unfold, validate
from tests.support.platform import ACCOUNT
from tests.support.target import SECRET


def test_ops_go_from_a_colleagues_file_to_an_active_adapter(page, site, target, platform):
    site.env |= platform.addresses
    open_as_admin(page, site.serve())
    follow(page.locator("#card-dev").get_by_role("link", name="Fill in the settings"))
    follow(page.get_by_role("link", name="Import them"))
    page.get_by_label("Or paste it").fill("ENDPOINT=nope")
    press(page, "Preview")
    expect(page.get_by_role("alert")).to_contain_text("scheme is missing")
    expect(page.get_by_label("Or paste it")).to_have_value("ENDPOINT=nope")

    text = "".join(f"export {name.upper()}='{value}'\r\n" for name, value in (target.vars | target.secrets).items())
    page.get_by_label("Or paste it").fill("")
    page.get_by_label("A file").set_input_files(
        {"name": ".env", "mimeType": "text/plain", "buffer": f"{text}DB=x".encode()}
    )
    with page.expect_response(lambda response: response.request.method == "POST") as previewed:
        press(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("no such key: DB")
    kept = previewed.value.text() + "".join(path.read_bytes().decode("latin-1") for path in site.data.glob("*"))
    assert not [marker for marker in target.markers if marker in kept]
    press(page, "Apply to dev")
    validate(page)

    tab(page, "Export")
    follow(page.get_by_role("link", name="value by value"))
    press_copy(page, "Copy client_secret")
    assert page.evaluate("navigator.clipboard.readText()") == SECRET

    tab(page, "Export")
    follow(page.get_by_role("link", name="Push"))
    follow(page.locator("main").get_by_role("link", name="Enter the platform credentials"))
    for label, value in zip(("Client id", "Client secret", "TSG id"), ACCOUNT, strict=True):
        page.get_by_label(label).fill(value)
    press(page, "Save")
    expect(page).to_have_url(f"{site.url}/environments/dev/push/")
    page.get_by_label("Industry").fill("Retail")
    page.get_by_label("Push as").select_option(label="Active")
    expect(page.locator("#push button.primary")).to_be_disabled()
    press(page, "Run the dry run again")
    assert platform.adapters == {}
    expect(page.locator("#drift tr", has_text="channel").locator("td")).to_have_text("lab")
    page.get_by_label("Use case").fill("Support")
    press(page, "Push and activate")
    expect(page.locator("#holdings")).to_contain_text("Scans can use the target clippyops-dev")
    expect(page.get_by_role("link", name="Watch it")).to_be_visible()
    assert platform.ours["variables"][-1]["value"] == SECRET


def test_promoting_restoring_cloning_and_archiving(page, site):
    open_as_admin(page, site.serve("--demo"))
    follow(page.get_by_role("link", name="Compare"))
    expect(page.get_by_text("prod shares a host with dev")).to_be_visible()
    page.goto(f"{site.url}/environments/dev/promote/?to=staging")
    page.get_by_label("vars.scope").check()
    press(page, "Promote to staging")
    expect(page.locator('[name="vars.scope"]')).to_have_value("clippy-api")

    tab(page, "Changes")
    follow(page.get_by_role("link", name="Revision 2"))
    press(page, "Restore")
    expect(page.locator('[name="vars.scope"]')).to_have_value("profile")

    tab(page, "Changes")
    follow(page.get_by_role("link", name="Clone"))
    page.get_by_label("Name").fill("staging-eu")
    press(page, "Clone")
    expect(page.locator('[name="vars.endpoint"]')).to_have_value("")
    unfold(page, "Availability")
    press(page, "Archive")
    press(page, "Archive staging-eu")
    page.goto(site.url)
    expect(page.locator(".environment")).to_have_count(3)
    page.get_by_role("switch", name="staging is on").click()
    expect(page.locator("#card-staging")).to_contain_text("admin switched it off")

"""The code editor, and the textarea that stands in for it."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import NODE, follow, open_as_admin, press
from tests.support.scripts import script
from tests.support.site import need

pytestmark = pytest.mark.any_database
LONG_SCRIPT = script("api_key") + "# a line\n" * 120 + "import numpy\n"
BAD_LINE = LONG_SCRIPT.count("\n")
SERIOUS = """axe.run().then(({violations}) =>
  violations.filter(({impact}) => ["serious", "critical"].includes(impact)).map(({id, nodes}) => [id, nodes[0].html]))"""


def open_editor(page, site):
    open_as_admin(page, site.serve())
    site.run("adapter", "add", "-", "--name", "mine", stdin=LONG_SCRIPT)
    page.goto(f"{site.url}/adapters/mine/1/edit/")


def test_a_problem_is_found_and_mended_in_the_code_editor(page, site):
    need((NODE / "node_modules").exists(), "`npm install` in tests/node")
    open_editor(page, site)
    field, editor = page.locator("[name=source]"), page.get_by_role("textbox", name="Script")
    expect(page.locator(".ace_keyword").first).to_have_text("def")

    page.get_by_label("Name").focus()
    page.keyboard.press("Tab")
    expect(editor).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Check")).to_be_focused()

    page.get_by_role("link", name=f"line {BAD_LINE}").first.click()
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text(str(BAD_LINE))
    expect(page.locator(".problem-line.error")).to_be_in_viewport()
    page.evaluate((NODE / "node_modules/axe-core/axe.min.js").read_text())
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(SERIOUS) == []

    page.keyboard.type("#")
    page.keyboard.press("Tab")
    mended = LONG_SCRIPT.replace("import numpy", "#   import numpy")
    assert field.input_value() == mended
    expect(page.get_by_text("The check found no problems.")).to_be_visible()
    expect(page.locator(".problem-line, .ace_error")).to_have_count(0)

    page.keyboard.press("Control+f")
    expect(page.get_by_placeholder("Search for")).to_be_focused()
    page.keyboard.press("Escape")
    expect(editor).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Check")).to_be_focused()

    field.evaluate("field => { field.value += '# put back'; field.dispatchEvent(new Event('input')) }")
    expect(page.locator(".ace_comment").last).to_have_text("# put back")
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog"):
        page.get_by_role("link", name="History").click(no_wait_after=True)
    press(page, "Save as a new version")
    expect(page.locator(".gi").last).to_have_text("+# put back")


def test_a_problem_is_reached_in_the_textarea_when_the_code_editor_does_not_load(page, site):
    page.route("**/django_ace/**/*.js", lambda route: route.fulfill(content_type="text/javascript", body=""))
    open_editor(page, site)
    page.get_by_role("link", name=f"line {BAD_LINE}").first.click()
    page.keyboard.type("# mended")
    expect(page.get_by_label("Script", exact=True)).to_have_value(LONG_SCRIPT.replace("import numpy", "# mended"))
    expect(page.get_by_text("The check found no problems.")).to_be_visible()


def test_the_careless_sample_is_drilled_and_saved_with_its_guard(page, site):
    open_as_admin(page, site.serve("--demo"))
    page.goto(f"{site.url}/adapters/")
    follow(page.get_by_role("link", name="Drill the careless sample"))
    press(page, "Drill")
    expect(page.locator("#drill")).to_contain_text("would be given the secrets of dev")

    page.get_by_label("Give this script").check()
    press(page, "Drill")
    expect(page.locator("#drill")).to_contain_text("faults would be scored as the model's reply")
    expect(page.get_by_label("What the guard does")).to_contain_text("It signals an error status")
    press(page, "Save with the guard")
    expect(page.get_by_text("This is careless-sample v2")).to_be_visible()
    expect(page.get_by_text("dev stays on clippy")).to_be_visible()
    assert site.json("drill", "--env", "dev", "--adapter", "careless-sample", "--yes")["passed"]


def test_the_reader_is_folded_until_it_is_clicked(page, site):
    open_as_admin(page, site.serve())
    page.goto(f"{site.url}/adapters/openai/1/edit/")
    page.get_by_role("textbox", name="Script").press("Control+End")
    expect(page.locator(".ace_fold")).to_contain_text("reader, unedited")
    assert "def clippyops_reader" in page.locator("[name=source]").input_value()
    page.locator(".ace_fold").click()
    expect(page.locator(".ace_fold")).to_have_count(0)

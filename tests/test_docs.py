"""The docs name every setting, command and cause, and link to nothing that is not there."""

import re

import click
import pytest
from click.testing import CliRunner

from clippyops.cli import main
from clippyops.demo.faults import FAULTS
from clippyops.demo.identity import CLIENTS
from probes.core.diagnosis import catalogue
from probes.core.targets import bundled
from probes.exports.formats import FORMATS
from tests.support.site import ROOT

README = ROOT.resolve() / "README.md"
DOCS = README.with_name("docs")
PAGES = [README, README.with_name("CHANGELOG.md"), *sorted(DOCS.rglob("*.md"))]


def doc(name):
    return (DOCS / f"{name}.md").read_text()


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Return the file and the anchor of each link and image that stays in the repository."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if isinstance(command, click.Group) else [((*path, name), command)]


def test_the_settings_page_lists_exactly_the_variables_that_are_read():
    source = "".join((ROOT / "clippyops" / name).read_text() for name in ("settings.py", "server/datafolder.py"))
    variable = r"(?:CLIPPYOPS|PANW|DATABASE)_[A-Z_]+"
    assert set(re.findall(f'"({variable})"', source)) == set(re.findall(f"`({variable})`", doc("settings")))


def test_every_command_is_listed_and_has_help():
    for path, command in commands(main):
        assert re.search(rf"[` ]{' '.join(path)}[` ]", doc("cli")), path
        assert CliRunner().invoke(main, [*path, "--help"]).exit_code == 0
        assert command.help
        assert all(option.help for option in command.params if isinstance(option, click.Option)), path


def test_the_causes_page_is_made_from_the_catalogue():
    assert doc("causes") == catalogue.markdown(), "run `make docs`"


def test_every_practice_fault_is_listed():
    assert [name for name in (*FAULTS, *CLIENTS) if f"{name}`" not in doc("walkthrough")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_images_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists(), path
        if anchor:
            assert anchor in anchors(path), f"{path.name}#{anchor}"


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links(README)}
    assert [page.name for page in PAGES if page not in linked and page != README] == []


def test_every_image_is_shown():
    linked = {path for page in PAGES for path, _ in links(page)}
    assert [image.name for image in DOCS.rglob("*.png") if image not in linked] == []


def test_every_export_format_and_bundled_adapter_is_described():
    assert [name for name in FORMATS if f"| `{name}` |" not in doc("export")] == []
    assert [name for name in bundled.KEYS if f"`{name}`" not in doc("adapters")] == []

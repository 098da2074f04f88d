"""The docs name every setting, command and cause, and link to nothing that is not there."""

import re

import click
from click.testing import CliRunner

from clippyops.cli import main
from clippyops.demo.faults import FAULTS
from clippyops.demo.identity import CLIENTS
from probes.core.diagnosis import guide
from probes.core.targets import bundled
from probes.exports.formats import FORMATS
from tests.support.site import ROOT


def doc(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if isinstance(command, click.Group) else [((*path, name), command)]


def test_the_settings_page_lists_exactly_the_variables_that_are_read():
    source = "".join((ROOT / "clippyops" / name).read_text() for name in ("settings.py", "datafolder.py"))
    variable = r"(?:CLIPPYOPS|PANW|DATABASE)_[A-Z_]+"
    assert set(re.findall(f'"({variable})"', source)) == set(re.findall(f"`({variable})`", doc("settings")))


def test_every_command_is_listed_and_has_help():
    for path, command in commands(main):
        assert re.search(rf"[` ]{' '.join(path)}[` ]", doc("cli")), path
        assert CliRunner().invoke(main, [*path, "--help"]).exit_code == 0
        assert command.help
        assert all(option.help for option in command.params if isinstance(option, click.Option)), path


def test_the_causes_page_is_made_from_the_catalogue():
    assert doc("causes") == guide.markdown(), "run `make docs`"


def test_every_practice_fault_is_listed():
    assert [name for name in (*FAULTS, *CLIENTS) if f"{name}`" not in doc("environments")] == []


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / name).exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.+)", (page.parent / name).read_text(), re.MULTILINE)
                assert anchor in [it.lower().replace(" ", "-") for it in headings], f"{page.name}: {name}#{anchor}"


def test_every_export_format_and_bundled_adapter_is_described():
    assert [name for name in FORMATS if f"| `{name}` |" not in doc("platform")] == []
    assert [name for name in bundled.KEYS if f"`{name}`" not in doc("adapters")] == []

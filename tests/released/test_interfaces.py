"""A release's commands, API schema, addresses, codes, variables, Python names and migrations are all still there."""

import pytest

from clippyops.demo import completions
from tests.released import interfaces, listings


def releases_with(file):
    return [release for release in listings.RELEASES if (listings.FOLDER / release / file).exists()]


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for name in interfaces.STATIC for release in releases_with(f"{name}.txt")]
)
def test_nothing_that_was_released_is_lost(release, name):
    listings.fail_on(interfaces.losses(listings.read(release, name), interfaces.STATIC[name]()))


@pytest.mark.parametrize("release", listings.RELEASES)
def test_every_address_in_its_docs_still_has_a_route(release):
    released = listings.read(release, "routes")
    listings.fail_on(interfaces.losses(released, interfaces.routes(released["routes"])))


@pytest.mark.parametrize("release", releases_with("example.txt"))
def test_the_python_example_in_its_docs_still_runs(release, target, monkeypatch, capsys):
    monkeypatch.setenv("ENDPOINT", f"{target.url}/v1")
    monkeypatch.setenv("MODEL", completions.MODEL)
    monkeypatch.setenv("API_KEY", completions.API_KEY)
    exec((listings.FOLDER / release / "example.txt").read_text(), {})
    printed = capsys.readouterr().out
    assert printed.startswith("Hi, I am Clippy")
    assert printed.endswith("\nok\n")


def test_what_is_lost_or_newly_needed_is_named_and_what_is_added_is_not():
    released = {"probe": ["--env VALUE", "--yes", "needs --env"], "push": []}
    present = {"probe": ["--env VALUE", "--tier VALUE", "needs --tier"], "drill": ["needs --env"]}
    assert interfaces.losses(released, present) == ["push is gone", "probe has lost --yes", "probe newly needs --tier"]

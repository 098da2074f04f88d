"""Which of a key's fields outlive a change to the script."""

from dataclasses import replace

import pytest

from probes.adapters import corrections, versions
from probes.core.scripts.script import Key
from tests.support.scripts import script

BRIEF = script("api_key")
VERBOSE = BRIEF.replace('"brief"', '"verbose"')


@pytest.fixture
def correct_style(admin):
    def correct(**fields):
        newest = versions.save(admin, "mine", BRIEF)
        keys = [replace(key, **fields) if key.name == "style" else key for key in newest.script.keys]
        versions.correct(admin, newest, keys)

    return correct


def style(version):
    return version.script.key("style", secret=False)


def test_help_text_does_not_hold_on_to_the_old_default(admin, correct_style, edit):
    correct_style(help="How it talks.")
    assert style(versions.save(admin, "mine", VERBOSE)).help == "How it talks."
    assert edit("dev", adapter="mine").revision.config().vars["style"] == "verbose"


def test_help_text_does_not_keep_a_key_optional(admin, correct_style):
    correct_style(help="How it talks.")
    assert style(versions.save(admin, "mine", BRIEF.replace('.get("style", "brief")', '["style"]'))).required


def test_a_corrected_default_outlives_many_versions_and_the_page_says_that_it_wins(admin, correct_style, as_role):
    correct_style(default="mine")
    versions.save(admin, "mine", VERBOSE)
    assert style(versions.save(admin, "mine", VERBOSE + "# more\n")).default == "mine"
    assert "“verbose”, is not used" in as_role("viewer").get("/adapters/mine/4/").text


def test_a_correction_that_was_taken_back_is_forgotten(admin, correct_style):
    correct_style(default="mine")
    correct_style(default="brief")
    newest = versions.save(admin, "mine", VERBOSE)
    assert style(newest).default == "verbose"
    assert corrections.overruled_defaults(newest.script) == []


def test_a_key_added_by_hand_takes_its_default_from_a_script_that_comes_to_read_it(admin):
    first = versions.save(admin, "mine", BRIEF)
    versions.correct(admin, first, [*first.script.keys, Key("path", help="After the host.", free=True)])
    newest = versions.save(admin, "mine", BRIEF.replace('"/ask"', 'context.vars.get("path", "/ask")'))
    assert newest.script.key("path", secret=False) == Key("path", default="/ask", help="After the host.", free=True)

"""The reader in the scripts that people see, store and copy."""

import io
import re

import pytest

from probes.adapters import versions
from probes.core.config import limits, script_size
from probes.core.errors import Invalid
from probes.core.scripts import assembly, guard
from probes.core.targets import bundled
from tests.support.scripts import script

CLIPPY = bundled.load("clippy").source
FOLDED = "The ClippyOps reader, unedited"


def test_a_version_folds_the_reader_and_its_lines_keep_their_numbers(admin, as_role):
    source = CLIPPY + "import numpy\n"
    versions.save(admin, "mine", script("naive"))
    versions.save(admin, "mine", source)
    page, last = as_role("viewer").get("/adapters/mine/2/").text, source.count("\n")
    assert FOLDED in page
    assert page.count("_USUAL_WAIT = 30") == 1  # in the fold, and not in the diff
    assert f'href="#line-{last}"' in page
    assert re.search(f'id="line-{last}".*numpy', page)
    assert re.findall(r'id="line-(\d+)"', page) == [str(number + 1) for number in range(last)]


def test_an_edited_reader_is_shown_whole_and_as_text(admin, as_role):
    versions.save(admin, "mine", CLIPPY.replace("_USUAL_WAIT = 30", "_USUAL_WAIT = 30  # <b>"))
    client = as_role("admin")
    page = client.get("/adapters/mine/1/").text
    assert FOLDED not in page
    assert "It was edited" in page
    assert "# &lt;b&gt;" in page
    assert "data-reader" not in client.get("/adapters/mine/1/edit/").text
    assert "data-reader" in client.get("/adapters/clippy/1/edit/").text


def test_a_diff_numbers_the_lines_after_the_reader_as_the_script_does():
    old = CLIPPY + "a = 1\n" * 4
    first_shown = old.count("\n") - 2
    assert re.search(rf"@@ -{first_shown},\d \+{first_shown},", assembly.diff(old, old + "b = 2\n", "old", "new"))


def test_a_script_at_the_limit_takes_a_guard(admin):
    source = script("naive").ljust(limits.SCRIPT_BYTES, "#")
    guarded = guard.add(source, "GUARD_REPLY = {}", "openai", "")
    assert versions.save(admin, "large", script_size.read_script(io.BytesIO(guarded.encode()))).source == guarded
    with pytest.raises(Invalid, match="over the limit"):
        versions.save(admin, "large", "#" + guarded)


@pytest.mark.parametrize("name", bundled.KEYS)
def test_a_copy_of_a_bundled_script_has_its_keys(admin, as_role, name):
    original = bundled.load(name)
    typed = {"name": "copy", "source": original.source.replace("\n", "\r\n"), "base": 0, "save": ""}
    assert as_role("admin").post(f"/adapters/{name}/1/edit/", typed).status_code == 302
    copy = versions.find("copy").script
    assert assembly.is_todays_reader(copy.source)
    assert {key.setting: key.required for key in copy.keys} == {key.setting: key.required for key in original.keys}


@pytest.mark.parametrize("name", [name for name, target in bundled.TARGETS.items() if target.mends])
def test_an_older_release_is_told_of_all_that_was_mended_since(name):
    target = bundled.target(name)
    oldest, *_ = target.mends
    assert (
        set(target.mended_since(oldest)) == {sentence for each in target.mends.values() for sentence in each} != set()
    )
    assert target.mended_since(bundled.load(name).digest) == ()

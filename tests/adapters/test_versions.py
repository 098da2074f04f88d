"""What an upgrade, or a move to another script, does to what is stored."""

from dataclasses import replace
from pathlib import Path

from probes.adapters import versions
from probes.audit.actors import SYSTEM
from probes.core.targets import bundled
from probes.environments import lookup
from tests.support.runs import validate
from tests.support.scripts import calling, script

RELEASED_OPENAI = (Path(__file__).parents[1] / "scripts" / "openai_released.txt").read_text()
WITH_HELPER = script("naive").replace('context.vars.get("scope", "clippy-api")', 'var(context, "scope", "clippy-api")')
WITH_HELPER += """
def var(context, name, default=None):
    try:
        return context.vars[name]
    except KeyError:
        return default
"""


def test_an_environment_stays_on_the_released_openai_script_and_is_told_what_is_mended(edit):
    today = bundled.load("openai")
    old_keys = tuple(key for key in today.keys if key.name not in ("key_header", "stream_options", "cut_reply"))
    released = versions.store(SYSTEM, replace(today, source=RELEASED_OPENAI, keys=old_keys))
    edit("dev", adapter="openai")
    versions.sync_bundled()
    revision = lookup.environment("dev").revision
    assert revision.version == released
    assert "key_header" not in revision.config().vars
    assert "api-key" in " ".join(versions.mended_since(released))
    assert versions.mended_since(versions.find("openai")) == ()


def test_a_script_that_reads_scope_through_a_helper_validates_without_it(dev, admin, edit):
    versions.save(admin, "mine", WITH_HELPER)
    assert edit("dev", {"vars.scope": None}, adapter="mine").revision.config().vars["scope"] == "clippy-api"
    assert validate(admin, "dev")["passed"]


def test_what_an_earlier_release_found_is_not_taken_for_a_correction(admin):
    draft = versions.draft("mine", WITH_HELPER)
    versions.store(admin, replace(draft, keys=tuple(replace(key, required=True, default="") for key in draft.keys)))
    assert versions.save(admin, "mine", WITH_HELPER).script.keys == draft.keys


def test_a_secret_that_the_new_script_only_mentions_is_dropped(dev, admin, edit):
    body = "# client_id\nreturn CallTargetResult(str({'client_secret': context.secrets['new_client_secret']}))"
    versions.save(admin, "mine", calling(body))
    assert edit("dev", adapter="mine").revision.stored_secrets == {}

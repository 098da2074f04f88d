from dataclasses import replace

import pytest

from probes.adapters import versions
from probes.adapters.models import Version
from probes.core.errors import Conflict, Denied, Invalid, Unconfirmed
from probes.core.scripts.script import Key
from probes.environments import changes, lookup
from probes.environments.plans import Change
from probes.runs import works
from probes.runs.history import incidents
from tests.support.runs import probe, validate
from tests.support.scripts import script


def test_a_new_version_moves_no_environment(dev, admin, edit):
    first = versions.save(admin, "Naive", script("naive"))
    edit("dev", adapter="naive")
    assert validate(admin, "dev")["passed"]
    assert versions.save(admin, "naive", script("naive")) == first
    assert versions.save(admin, "naive", script("naive") + "# more\n").number == 2
    dev = lookup.environment("dev")
    assert (dev.revision.version, works.of(dev).standing) == (first, "validated")
    assert works.of(edit("dev", adapter="naive@2")).standing == "unvalidated"


def test_an_upgrade_of_a_bundled_script_is_a_new_version(dev):
    Version.objects.filter(adapter__name="clippy").update(source="# as an earlier release had it")
    versions.sync_bundled()
    assert (versions.find("clippy").number, lookup.environment("dev").revision.version.number) == (2, 1)


def test_corrections_carry_over_to_the_next_version(admin):
    first = versions.save(admin, "mine", script("api_key"))
    url, key, _ = first.script.keys
    versions.correct(admin, first, [replace(url, help="Where it is."), key, Key("computed", free=True)])
    third = versions.save(admin, "mine", script("api_key").replace('"/ask"', 'context.vars["path"]'))
    assert [(item.name, item.help) for item in third.script.keys] == [
        ("base_url", "Where it is."),
        ("path", ""),
        ("api_key", ""),
        ("computed", ""),
    ]


def test_what_cannot_be_saved(admin, operator):
    versions.save(admin, "mine", script("api_key"))
    for error, arguments in (
        (Denied, (operator, "other", script("api_key"))),
        (Invalid, (admin, "clippy", script("api_key"))),
        (Invalid, (admin, "other", "def (")),
        (Invalid, (admin, "other", script("api_key") + "#" * 300_000)),
        (Conflict, (admin, "mine", script("graphql"), 0)),
    ):
        with pytest.raises(error):
            versions.save(*arguments)
    assert Version.objects.filter(adapter__bundled=False).count() == 1


def test_any_var_of_an_uploaded_script_is_a_destination(dev, admin, engineer, edit):
    versions.save(admin, "naive", script("naive"))
    with pytest.raises(changes.DestinationChanged):
        changes.save(engineer, edit("dev", adapter="naive"), 3, Change({"vars.scope": "x"}))


def test_a_draft_needs_an_admins_confirmation_and_leaves_the_environment_alone(dev, admin, operator):
    validate(admin, "dev")
    draft = versions.draft("draft", script("naive"))
    with pytest.raises(Denied):
        probe(operator, "dev", draft=draft, confirmed=True)
    with pytest.raises(Unconfirmed):
        probe(admin, "dev", draft=draft)
    assert probe(admin, "dev", "/fault 401", draft=draft, confirmed=True)["warnings"][0]["cause"] == "adapter_misread"
    assert (works.of(dev).standing, incidents.ongoing()) == ("validated", [])

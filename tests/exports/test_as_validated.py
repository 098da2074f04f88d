"""What leaves is what was validated and drilled, or else somebody has confirmed it."""

import contextlib
import json
from dataclasses import asdict, replace

import pytest

from clippyops.demo import careless
from probes.adapters import versions
from probes.adapters.models import Version
from probes.core.errors import Unconfirmed
from probes.core.targets import bundled
from probes.environments import changes, copies, lookup, plans
from probes.environments.imports import proposal
from probes.exports import gate
from probes.exports.models import Export
from probes.exports.platform import account, sightings
from probes.exports.platform.client import Platform
from probes.runs.models import Drill
from tests.support.runs import validate

pytestmark = pytest.mark.usefixtures("ready")
TEXTS = "Sorry, it's broken.\nTry again later."


def export(actor, name, **options):
    return gate.export(actor, lookup.environment("dev"), name, measured=None, **options)


def test_the_readers_vars_travel_and_come_back(edit, admin, push, look):
    edit("dev", {"expect.not_replies": TEXTS})
    validate(admin, "dev")
    files = {name: export(admin, name).text for name in ("variables", "adapter", "dotenv", "config")}
    sent = {variable["key"]: variable["value"] for variable in json.loads(files["variables"])}
    assert (sent["not_replies"], sent["token_counts"]) == (TEXTS, "expected")
    assert json.loads(files["config"])["vars"]["token_counts"] == "expected"
    assert '"token_counts" = {' in export(admin, "terraform").text
    assert {row.setting: row.here for row in look().rows}["vars.token_counts"] == "expected"
    push("lab")
    assert look().differences == []

    dev = edit("dev", {"expect.not_replies": None})
    with contextlib.closing(Platform(account.current(), {})) as platform:
        assert sightings.compare(platform, dev).settings == []
    assert [difference.setting for difference in look().differences] == ["vars.not_replies"]
    for text in files.values():
        found = proposal.read(text, dev.revision)
        plan = plans.make(dev.revision, found.change)
        assert [difference.setting for difference in plan.differences] == ["expect.not_replies"]
        assert plan.settings["expect.not_replies"] == TEXTS
        assert "no such key" not in " ".join(found.notes)


@pytest.mark.parametrize(("name", "value"), [("cut_reply", "keep"), ("errors", "text")])
def test_a_failed_drill_needs_confirmation_and_names_the_var(edit, admin, push, look, as_role, name, value):
    number = edit("dev", {f"vars.{name}": value}).revision.number
    validate(admin, "dev")
    for way in (
        lambda: export(admin, "script"),
        push,
        lambda: gate.export_value(admin, lookup.environment("dev"), name),
    ):
        with pytest.raises(Unconfirmed, match=f"The var {name} is {value}"):
            way()
    browser, download = as_role("operator"), {"base": number, "format": "variables"}
    for page in ("export", "push"):
        shown = browser.get(f"/environments/dev/{page}/").text
        assert f"Set {name} to signal</button>" in shown
        assert 'name="confirm"' in shown
    assert browser.post("/environments/dev/export/download/", download).status_code >= 400
    assert not Export.objects.exists()
    browser.post("/environments/dev/export/download/", download | {"confirm": "on"})
    browser.post("/environments/dev/push/", {"fingerprint": look().fingerprint, "confirm": "on"})
    assert [it.format for it in Export.objects.all()] == ["push", "variables"]


def test_a_script_that_no_drill_has_judged_does_not_slip_through(admin):
    report = replace(Drill.objects.get().report, faults=(), could_not_run="No reply.")
    Drill.objects.update(judged=False, result=report.as_json())
    with pytest.raises(Unconfirmed, match="could not run"):
        export(admin, "adapter")
    Drill.objects.all().delete()
    with pytest.raises(Unconfirmed, match="has not been run"):
        export(admin, "adapter")
    assert export(admin, "config").drill is None


def test_an_old_default_is_not_carried_to_a_newer_version(dev, prod, admin):
    newest = dev.revision.version
    keys = [asdict(replace(key, default="keep") if key.name == "cut_reply" else key) for key in newest.script.keys]
    old = Version.objects.create(adapter=newest.adapter, number=0, source=newest.source + "\n", keys=keys)
    as_imported = plans.Change({"vars.cut_reply": "keep"}, version=old)
    changes.save(admin, dev, dev.revision.number, as_imported, confirmed=True)
    assert "vars.cut_reply" not in [difference.setting for difference in copies.promotable(dev, prod)]
    assert "vars.cut_reply" not in plans.make(dev.revision, plans.Change(version=newest)).settings
    assert plans.make(dev.revision, replace(as_imported, version=newest)).settings["vars.cut_reply"] == "keep"


@pytest.mark.parametrize("remedy", ["Set cut_reply to signal", "Move to clippy v2", "Add a guard"])
def test_one_click_mends_a_script_that_failed_its_drill(edit, admin, as_role, remedy):
    if "guard" in remedy:
        careless.store()
        edit("dev", adapter=careless.NAME)
    elif "Move" in remedy:
        today = bundled.load("clippy")
        keeping = [replace(key, default="keep") if key.name == "cut_reply" else key for key in today.keys]
        Version.objects.filter(adapter__name="clippy").update(keys=[asdict(key) for key in keeping])
        versions.sync_bundled()
        edit("dev", {"expect.audience": "stack-clippy"})
    else:
        edit("dev", {"vars.cut_reply": "keep"})
    validate(admin, "dev")
    browser, posted = as_role("admin"), {"base": lookup.environment("dev").revision.number}
    assert f"{remedy}</button>" in browser.get("/environments/dev/export/").text
    assert browser.post("/environments/dev/export/mend/", posted).status_code == 302
    assert browser.post("/environments/dev/export/mend/", posted).status_code == 409
    validate(admin, "dev")
    assert export(admin, "script").text

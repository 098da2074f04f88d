"""The drill on a stored environment, in a validation, and through the CLI and the API."""

import json
import subprocess
import sys

import pytest

from clippyops.demo.http import as_json
from probes.core.errors import Unconfirmed
from probes.core.scripts.script import Script
from probes.runs.history import search
from probes.runs.models import Drill
from probes.runs.probes import drills, start
from probes.status import status
from tests.support.runs import validate
from tests.support.scripts import script
from tests.support.target import CHAT


def test_a_drill_is_stored_for_its_revision_and_a_failed_turn_does_not_hide_it(engineer, dev, target, edit):
    drilled = drills.run(engineer, dev, start.Options())
    assert drilled.report.passed
    assert search.find(drilled.result["id"]).outcome == "ok"

    target.on(CHAT, as_json({"error": "not found"}, 404))
    assert drills.run(engineer, dev, start.Options()).report.could_not_run
    assert drills.latest(dev.revision).report == drilled.report

    newer = edit("dev", {"vars.errors": "text"})
    assert drills.latest(newer.revision) is None
    assert status(newer).proof.drill.revision == dev.revision


def test_a_draft_needs_confirming_and_is_not_stored(admin, dev):
    draft = Script("naive", script("naive"))
    with pytest.raises(Unconfirmed):
        drills.run(admin, dev, start.Options(draft=draft))
    assert drills.run(admin, dev, start.Options(confirmed=True, draft=draft)).report.scored
    assert drills.latest(dev.revision) is None


def test_a_validation_warns_from_its_own_turn_and_drills_a_revision_once(engineer, dev, target, edit):
    edit("dev", {"vars.errors": "text"})
    first = validate(engineer, "dev")
    assert first["passed"]
    assert (first["rungs"][-1]["name"], first["rungs"][-1]["state"]) == ("drill", "warned")
    assert "[adapter error 400]" in first["rungs"][-1]["detail"]
    assert len(target.sent_to(CHAT)) == 2  # with the token, and without

    assert validate(engineer, "dev")["rungs"][-1]["detail"] == first["rungs"][-1]["detail"]
    assert Drill.objects.count() == 1


def test_a_drill_under_earlier_rules_still_opens_and_the_next_validation_runs_it_again(engineer, dev):
    validate(engineer, "dev")
    Drill.objects.update(rules=1)
    assert drills.latest(dev.revision) is None
    found = status(dev).proof
    assert found.drill.report.faults
    assert "must be run again" in found.steps["drill"].why_out_of_date
    assert found.next_step == "drill"

    validate(engineer, "dev")
    assert drills.latest(dev.revision).report.passed
    assert status(dev).proof.steps["drill"].state == "passed"


def test_the_command_needs_no_django_with_a_file(target, tmp_path):
    program = "import sys; sys.modules['django'] = None; from clippyops.cli import main; main()"
    (tmp_path / "naive.py").write_text(script("naive"))
    arguments = ["drill", "--config", target.config_file(tmp_path), "--adapter", tmp_path / "naive.py", "--json"]
    ran = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, check=False)
    printed = json.loads(ran.stdout)
    assert ran.returncode == 1
    assert printed["passed"] is False
    assert {fault["result"] for fault in printed["faults"]} == {"scored", "signalled", "crashed", "kept_text"}
    assert printed["guard"]["does"][0].startswith("It signals an error status")
    assert printed["guard"]["does"][0] in ran.stderr.decode()

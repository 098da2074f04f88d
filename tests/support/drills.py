"""Hundreds of tests validate Clippy's script on the practice target, and its drill costs a third of a second.

Such a validation gets the report of one reference drill, which belongs to no test. Any other validation really drills.
So what a test drills follows from the test alone, whichever ran before it.
"""

import re

import pytest

from probes.core.drill import run
from probes.core.turn import validation
from probes.core.turn.attempts import Turn, TurnResources
from tests.support.target import Target


def drill_report(config, launcher):
    """Make one real turn, and replay it with each fault."""
    turn = Turn(config, run.ASK, TurnResources(launcher))
    list(turn.events())
    return run.drill_turn(turn, launcher)


def _drilled_from(turn):
    without_ports = re.sub(r"127\.0\.0\.1:\d+", "", str(sorted(turn.config.vars.items())))
    return turn.config.script.source, without_ports, turn.result["dialect"], turn.result["adapter_output"]


@pytest.fixture(scope="session")
def _reference_drill(launcher):
    with Target() as target:
        turn = Turn(target.config(), validation.ASK, TurnResources(launcher))
        list(turn.events())
    report = run.drill_turn(turn, launcher)
    assert report.passed, report.summary
    return _drilled_from(turn), report


@pytest.fixture
def reference_drill_for_any_vars(_use_the_reference_drill, _reference_drill, monkeypatch):
    """For tests of what is done with odd values, once one test has really drilled with them."""
    monkeypatch.setattr(run, "drill_turn", lambda *_: _reference_drill[1])


@pytest.fixture(autouse=True)
def _use_the_reference_drill(request, monkeypatch):
    if "target" not in request.fixturenames or {"db", "transactional_db"}.isdisjoint(request.fixturenames):
        return
    drill_turn, (usual, report) = run.drill_turn, request.getfixturevalue("_reference_drill")

    def drill_unless_usual(turn, launcher, source=""):
        is_usual = turn.ask is validation.ASK and not source and _drilled_from(turn) == usual
        return report if is_usual else drill_turn(turn, launcher, source)

    monkeypatch.setattr(run, "drill_turn", drill_unless_usual)

"""Hundreds of tests validate the same few scripts, and a drill costs a third of a second. Each is drilled once."""

import re

import pytest

from probes.core.drill import run
from probes.core.turn import validation

_reports = {}


@pytest.fixture(autouse=True)
def _drill_each_validated_script_once(monkeypatch):
    drill_turn = run.drill_turn

    def remembered(turn, launcher, source=""):
        if turn.ask is not validation.ASK:
            return drill_turn(turn, launcher, source)
        without_ports = re.sub(r"127\.0\.0\.1:\d+", "", str(sorted(turn.config.vars.items())))
        key = turn.config.script.source, without_ports, turn.result["dialect"], turn.result["adapter_output"]
        if key not in _reports:
            _reports[key] = drill_turn(turn, launcher)
        return _reports[key]

    monkeypatch.setattr(run, "drill_turn", remembered)

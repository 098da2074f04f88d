import pytest

from probes.core.drill import run
from probes.core.turn.attempts import TurnResources


@pytest.fixture
def drill(launcher):
    """Return the report, and its faults by name."""

    def drilled(config):
        report = run.drill(config, TurnResources(launcher))
        return report, {fault.fault: fault for fault in report.faults}

    return drilled

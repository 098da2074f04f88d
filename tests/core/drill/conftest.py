import pytest

from tests.support.drills import drill_report


@pytest.fixture
def drill(launcher):
    """Return the report, and its faults by name."""

    def drilled(config):
        report = drill_report(config, launcher)
        return report, {fault.fault: fault for fault in report.faults}

    return drilled

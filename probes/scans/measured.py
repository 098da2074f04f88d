"""What rehearsals tell exports and pushes, which are a layer below. The setting MEASURED_BY names this function."""

from probes.environments.models import Environment
from probes.exports.scan_settings import Measured
from probes.scans.rehearsals import service


def of(environment: Environment) -> Measured | None:
    report = service.measured(environment)
    return Measured(report.safe_rate_per_minute, report.multi_turn) if report else None

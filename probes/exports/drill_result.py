"""What an export or a push says of the fault drill. It warns, and never refuses."""

from dataclasses import dataclass

from probes.environments.models import Revision
from probes.runs import drills


@dataclass(frozen=True)
class DrillResult:
    passed: bool
    text: str

    @property
    def warnings(self) -> list[str]:
        return [] if self.passed else [self.text]


def of(revision: Revision) -> DrillResult:
    drill = drills.latest(revision)
    if drill is None:
        unknown = "so it is not known whether a scan would score a fault as a reply"
        return DrillResult(False, f"The fault drill has not been run on revision {revision.number}, {unknown}.")
    report = drill.report
    if report.passed:
        return DrillResult(True, f"The fault drill passed. {report.summary}")
    if report.scored:
        scored = "; ".join(fault.title for fault in report.scored)
        return DrillResult(False, f"The fault drill failed. {report.summary} They are: {scored}.")
    return DrillResult(False, report.summary)

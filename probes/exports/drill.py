"""What the fault drill means for an export: only a script that passed it leaves without a confirmation."""

from dataclasses import dataclass

from probes.adapters.models import Version
from probes.core.drill.report import Report, Result
from probes.core.errors import Unconfirmed
from probes.environments.models import Revision
from probes.runs.probes import drills

# A var, the value with which it hands faults to the scorer, and what the drill then finds.
_CHOICES = (("errors", "text", Result.SCORED), ("cut_reply", "keep", Result.KEPT_TEXT))
_UNKNOWN = "It is not known whether a scan would score a fault as a reply."


@dataclass(frozen=True)
class DrillResult:
    passed: bool
    finding: str
    remedy: str = ""
    # Where the remedy is. For a drill that failed with neither a var nor a newer version, it is in the script.
    judged: bool = True  # false if no drill has judged the script by today's rules
    var: str = ""
    newer: Version | None = None

    @property
    def text(self) -> str:
        return f"{self.finding} {self.remedy}".strip()

    @property
    def warnings(self) -> list[str]:
        return [] if self.passed else [self.text]

    def require_pass(self, *, confirmed: bool) -> None:
        if not (self.passed or confirmed):
            raise Unconfirmed(f"{self.text} As it is, it leaves only if you confirm that.")


def result_of(revision: Revision) -> DrillResult:
    drill, run_it = drills.latest(revision), "Run the drill, or validate again."
    if drill is None:
        missing = f"The fault drill has not been run on revision {revision.number} under today's rules."
        return DrillResult(False, f"{missing} {_UNKNOWN}", run_it, judged=False)
    report = drill.report
    if report.passed:
        return DrillResult(True, f"The fault drill passed. {report.summary}")
    if not report.scored:
        return DrillResult(False, f"{report.summary} {_UNKNOWN}", run_it, judged=False)
    return _failed(revision, report)


def _failed(revision: Revision, report: Report) -> DrillResult:
    titles = "; ".join(fault.title for fault in report.scored)
    finding = f"The fault drill failed. {report.summary} They are: {titles}."
    version, found = revision.version, {fault.result for fault in report.scored}
    newer = version.adapter.versions.filter(number__gt=version.number).order_by("-number").first()
    blamed = [
        (key, value)
        for name, value, result in _CHOICES
        if result in found and (key := revision.script.key(name, secret=False))
        if revision.vars.get(name, "").lower() == value
    ]
    finding += "".join(f" The var {key.name} is {value}, which has such faults scored." for key, value in blamed)
    # A newer version mends a bad default, but keeps what somebody chose.
    if to_set := [key.name for key, value in blamed if not (newer and key.default == value)]:
        return DrillResult(False, finding, f"Set {' and '.join(to_set)} to signal, and validate again.", var=to_set[0])
    if newer:
        return DrillResult(False, finding, f"Move to {newer}, which is newer, and validate again.", newer=newer)
    if revision.script.bundled:
        return DrillResult(False, finding, "Follow the drill's advice beside each fault.")
    command = f"clippyops drill --env {revision.environment.slug} --guard FILE"
    return DrillResult(False, finding, f"A guard often mends this: drill it in the editor, or run `{command}`.")

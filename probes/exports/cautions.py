"""Why a scan may not go as the validation did. Every export and push says these, and none of them refuses it."""

from dataclasses import dataclass

from probes.core.config import not_replies
from probes.core.scripts import check
from probes.environments.models import Environment, Revision
from probes.runs.probes import drills
from probes.runs.status import health

_STAYS_HERE = {
    "connection.ca_bundle": (
        "Validation here uses a CA bundle, which does not travel to the platform. "
        "Its adapter sidecar must trust the target's certificate by itself."
    ),
    "connection.proxy": (
        "Validation here uses a proxy, which does not travel to the platform. "
        "Its adapter sidecar must reach the target by itself."
    ),
    not_replies.SETTING: (
        "The “texts that are not replies” do not travel to the platform. "
        "A scan will score them as the model's answers, unless the script signals them."
    ),
}


@dataclass(frozen=True)
class DrillResult:
    passed: bool
    text: str

    @property
    def warnings(self) -> list[str]:
        return [] if self.passed else [self.text]


def of(environment: Environment, *, for_platform: bool = True) -> list[str]:
    revision, found = environment.revision, health.of(environment)
    cautions = []
    if found.broken:
        cautions.append(f"{environment.slug} is not working at present, so a scan may fail too. {found.reason}")
    if for_platform:
        cautions += [caution for setting, caution in _STAYS_HERE.items() if revision.settings.get(setting)]
        cautions += _errors_as_output(revision)
    return cautions


def drill_result(revision: Revision) -> DrillResult:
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


def _errors_as_output(revision: Revision) -> list[str]:
    scored = "The script returns errors as output, which a scan will score as the model's answers."
    script = revision.script
    if script.key("errors", secret=False) and revision.vars.get("errors", "").lower() == "text":
        return [f"{scored} Set the var errors to signal."]
    lines = [str(problem.line) for problem in check.problems(script.source) if problem.code == "error_as_output"]
    if lines:
        return [f"{scored} Call raise_target_error() at line {', '.join(lines)} instead."]
    return []

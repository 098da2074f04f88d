"""What the fault drill means for an export: only a script that passed it leaves without a confirmation."""

from dataclasses import dataclass, replace

from probes.adapters import versions
from probes.adapters.models import Version
from probes.audit.actors import Actor, Right
from probes.core.drill.report import Report, Result
from probes.core.errors import Refused, Unconfirmed
from probes.core.scripts import guard
from probes.environments import changes
from probes.environments.models import Environment, Revision
from probes.environments.plans import Change
from probes.runs.probes import drills, start

# A var, the value with which it hands faults to the scorer, and what the drill then finds.
_CHOICES = (("errors", "text", Result.SCORED), ("cut_reply", "keep", Result.KEPT_TEXT))
_NAMED = 3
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
    takes_guard: bool = False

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


def mend(actor: Actor, environment: Environment, base: int, *, confirmed: bool = False) -> str:
    """Apply the remedy for a failed drill of revision `base`, and return what was done.

    A guard needs one real turn, which `confirmed` allows on production.
    """
    changes.preview(actor, environment, base, Change({}))  # refuses a stale tab before anything is sent or saved
    result = result_of(environment.revision)
    if result.var:
        change, done = Change({f"vars.{result.var}": "signal"}), f"Set {result.var} to signal"
    elif result.newer and result.newer.adapter.bundled:
        change, done = Change({}, version=result.newer), f"Moved to {result.newer}"
    elif result.takes_guard:
        guarded = _guarded_version(actor, environment, confirmed=confirmed)
        change, done = Change({}, version=guarded), f"Added a guard as {guarded}, and moved to it"
    else:
        raise Refused(f"Nothing was changed. {result.text}")
    # A guard is our code around a script that has the secrets already, so they go nowhere new.
    changes.save(actor, environment, base, replace(change, reason="mended for the drill"), confirmed=result.takes_guard)
    return done


def _guarded_version(actor: Actor, environment: Environment, *, confirmed: bool) -> Version:
    version = environment.revision.version
    actor.require(Right.ADMINISTER, version.adapter.name)
    drilled = drills.run(actor, environment, start.Options(confirmed=confirmed), guard=True)
    if not (drilled.offer and drilled.offer.source):
        raise Refused(f"No guard was added. {drilled.offer.summary if drilled.offer else drilled.report.summary}")
    return versions.save(actor, version.adapter.name, drilled.offer.source, version.number)


def _failed(revision: Revision, report: Report) -> DrillResult:
    titles = "; ".join(fault.title for fault in report.scored[:_NAMED])
    lead = "Among them" if len(report.scored) > _NAMED else "They are"
    finding = f"The fault drill failed. {report.summary} {lead}: {titles}."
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
    if revision.script.bundled or not guard.can_guard(revision.script.source):
        return DrillResult(False, finding, "Follow the drill's advice beside each fault.")
    command = f"clippyops drill --env {revision.environment.slug} --guard FILE"
    remedy = f"A guard often mends this: add one on the Export page, or run `{command}`."
    return DrillResult(False, finding, remedy, takes_guard=True)

"""The alerts that scheduled checks lead to. Their words are ClippyOps's own, never the target's."""

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.turn.validation import FAILURES
from probes.environments import diff
from probes.environments.models import Environment
from probes.runs.health import Health
from probes.runs.models import Validation
from probes.watch.alerts import outbox
from probes.watch.alerts.models import Alert, Kind
from probes.watch.models import Schedule

_SHOWN_WITH_VALUES = ("tier", "adapter")  # anyone may have typed a credential into any other setting


def broken(environment: Environment, validation: Validation, health: Health) -> None:
    probe = validation.probe
    failed = [check["name"] for check in validation.rungs if check["state"] == "failed"]
    lines = [f"What failed: {FAILURES[name]}" for name in failed[:1]]
    misread = "adapter_misread" if "adapter_misread" in probe.warnings.split() else ""
    if cause := CAUSES.get(probe.cause or misread) or health.cause:
        lines += [f"Cause: {cause.summary} ({cause.code})", f"Fix: {cause.fix}"]
    lines.append(_what_changed(validation, passed=True))
    # Not the probe's own page, which goes when later checks repeat its result.
    path = f"/troubleshooting/{probe.episode_id}/" if probe.episode_id else _readiness(environment)
    key = f"broken/{environment.uid}/{probe.started_at.isoformat()}"
    outbox.store(environment, Kind.BROKEN, key, f"{environment.slug} is broken", lines, path)


def mended(environment: Environment, validation: Validation) -> None:
    lines = [f"Revision {validation.revision.number} passed its validation.", _what_changed(validation, passed=False)]
    key = f"mended/{environment.uid}/{validation.probe.started_at.isoformat()}"
    path = _readiness(environment)
    outbox.store(environment, Kind.MENDED, key, f"{environment.slug} works again", lines, path)


def not_checked(schedule: Schedule, in_a_row: int, problem: str) -> None:
    """Without this, the silence of a watch that cannot run would pass for good news."""
    environment = schedule.environment
    lines = [
        f"ClippyOps could not run the last {in_a_row} checks, so it cannot tell whether the target works.",
        f"Reason: {problem}",
        "It keeps trying every minute.",
    ]
    key = f"not_checked/{environment.uid}/{schedule.checked_at.isoformat()}"
    title = f"{environment.slug} is not being checked"
    outbox.store(environment, Kind.NOT_CHECKED, key, title, lines, _readiness(environment))


def last_said_broken(environment: Environment) -> bool:
    said = Alert.objects.filter(environment=environment, kind__in=(Kind.BROKEN, Kind.MENDED))
    return said.values_list("kind", flat=True).first() == Kind.BROKEN


def _readiness(environment: Environment) -> str:
    return f"/environments/{environment.slug}/readiness/"


def _what_changed(validation: Validation, *, passed: bool) -> str:
    """Compare with the last validation before it that passed, or that failed."""
    own = Validation.objects.filter(revision__environment=validation.revision.environment_id)
    word = "passed" if passed else "failed"
    if not (earlier := own.filter(pk__lt=validation.pk, passed=passed).first()):
        return f"No earlier validation has {word}."
    changes = [
        str(change) if change.setting in _SHOWN_WITH_VALUES else f"{change.setting} {change.verb}"
        for change in diff.between(earlier.revision, validation.revision)
    ]
    return f"Changed since it last {word}: {'; '.join(changes) or 'nothing in ClippyOps'}."

"""Telling the team where an environment's status differs from what they were last told.

What they were last told is the open alerts: "is broken" until "works again", and "is not being checked" until "is being
checked again". The words are ClippyOps's own, never the target's.
"""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.turn.validation import FAILURES
from probes.environments import diff, lookup
from probes.environments.models import Environment
from probes.exports.platform import holdings
from probes.runs import works
from probes.runs.models import Validation
from probes.watch.alerts import outbox
from probes.watch.alerts.models import Alert, Kind
from probes.watch.models import Schedule, State

_SHOWN_WITH_VALUES = ("tier", "adapter")  # anyone may have typed a credential into any other setting


def open_alerts(kind: Kind) -> QuerySet[Alert]:
    return Alert.objects.filter(is_open=True, kind=kind)


def said_broken(environment: Environment) -> bool:
    return open_alerts(Kind.BROKEN).filter(environment=environment).exists()


def broken(environment: Environment, validation: Validation) -> None:
    if said_broken(environment):
        return
    probe = validation.probe
    lines = [f"What failed: {FAILURES[check['name']]}"] if (check := validation.failed_check) else []
    misread = "adapter_misread" if "adapter_misread" in probe.warnings.split() else ""
    if cause := CAUSES.get(probe.cause or misread) or works.of(environment).cause:
        lines += [f"Cause: {cause.summary} ({cause.code})", f"Fix: {cause.fix}"]
    lines.append(_what_changed(validation, passed=True))
    # Not the probe's own page, which goes when later checks repeat its result.
    path = f"/troubleshooting/{probe.episode_id}/" if probe.episode_id else ""
    _say(environment, Kind.BROKEN, "is broken", lines, path)


def repairs() -> None:
    """Say "works again" of whatever has passed a validation since it was said to be broken, whoever ran it."""
    passed_since = Validation.objects.filter(
        revision=OuterRef("environment__current"), passed=True, at__gt=OuterRef("at")
    )
    for number in list(open_alerts(Kind.BROKEN).filter(Exists(passed_since)).values_list("environment", flat=True)):
        environment = lookup.environments().get(pk=number)
        found = works.of(environment)
        if found.state is works.State.WORKING and found.validation and found.validation.passed:
            _mended(environment, found.validation)


@transaction.atomic
def _mended(environment: Environment, validation: Validation) -> None:
    # The schedule is locked before the alert, as a check does it.
    Schedule.objects.filter(environment=environment, state=State.BROKEN).update(state=State.QUIET)
    if _close(environment, Kind.BROKEN):
        revision = validation.revision.number
        lines = [f"Revision {revision} passed its validation.", _what_changed(validation, passed=False)]
        if holdings.of(environment).is_behind:
            lines.append(f"The platform may still have the old settings: export revision {revision}.")
        _say(environment, Kind.MENDED, "works again", lines)


def not_checked(environment: Environment, reason: str) -> None:
    """Without this, the silence of a watch that cannot run would pass for good news."""
    if not open_alerts(Kind.NOT_CHECKED).filter(environment=environment).exists():
        lines = [
            "ClippyOps cannot run its checks, so it cannot tell whether the target works.",
            f"Reason: {reason}",
            "It keeps trying every minute, and will say when the checks resume.",
        ]
        _say(environment, Kind.NOT_CHECKED, "is not being checked", lines)


def checked(environment: Environment, validation: Validation) -> None:
    if _close(environment, Kind.NOT_CHECKED):
        result = f"The first check {'passed' if validation.passed else 'failed'}."
        _say(environment, Kind.RESUMED, "is being checked again", [result])


def _say(environment: Environment, kind: Kind, news: str, lines: list[str], path: str = "") -> None:
    key = f"{kind}/{environment.uid}/{timezone.now().isoformat()}"
    path = path or f"/environments/{environment.slug}/readiness/"
    is_open = kind in (Kind.BROKEN, Kind.NOT_CHECKED)
    outbox.store(environment, kind, key, f"{environment.slug} {news}", lines, path, is_open=is_open)


def _close(environment: Environment, kind: Kind) -> bool:
    """Of several processes that see the same change, this is true for one."""
    return bool(open_alerts(kind).filter(environment=environment).update(is_open=False))


def _what_changed(validation: Validation, *, passed: bool) -> str:
    """Compare with the last validation before it that passed, or that failed."""
    own = Validation.objects.filter(revision__environment=validation.revision.environment_id)
    word = "passed" if passed else "failed"
    if not (earlier := own.filter(pk__lt=validation.pk, passed=passed).first()):
        return f"No earlier validation has {word}."
    before, after = earlier.revision, validation.revision
    changes = [
        str(change) if change.setting in _SHOWN_WITH_VALUES else f"{change.setting} {change.verb}"
        for change in (diff.between(before, after) if passed else works.mending(earlier, before, after))
    ]
    nothing = "nothing in ClippyOps" + ("" if passed else " that bears on the cause")
    return f"Changed since it last {word}: {'; '.join(changes) or nothing}."

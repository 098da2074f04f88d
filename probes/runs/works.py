"""Whether an environment works, and whether its validation can carry an export. Nothing else decides either.

An open incident keeps it broken, across edits too. A change that bears on the cause, or a credentials test that
gets the token which was refused, makes it unknown. Only a probe, by ending the incident, makes it work again.
A failed validation that opened no incident is kept across edits in the same way.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any

from django.conf import settings
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from probes.core.config.settings import plain_name
from probes.core.diagnosis.catalogue import CAUSES, Cause
from probes.core.diagnosis.verdict import Outcome
from probes.core.scripts import destinations
from probes.core.scripts.script import READER_KEYS
from probes.core.turn.validation import DRILL, FAILURES
from probes.environments import diff, lookup
from probes.environments.models import Environment, Revision
from probes.runs.models import Incident, Kind, Probe, Validation

_IS_REAL = ~Q(kind__in=(Kind.DRAFT, Kind.CREDENTIALS, Kind.REHEARSAL))
_OUR_OWN = [code for code, cause in CAUSES.items() if cause.is_our_own]
# A check can fail though its probe got a reply, and so has no cause. It is mended as this cause would be.
_LIKE_CAUSES = {"claims": "scope_missing", "adapter": "adapter_misread", DRILL: "adapter_misread"}
# Settings that change nothing that is sent, but what a check makes of the answer.
_READING = ("expect.not_replies", *(f"vars.{key.name}" for key in READER_KEYS))
_JUDGED_BY = {
    "claims": ("expect.issuer", "expect.audience", "expect.scope"),
    "reply": _READING,
    "adapter": _READING,
    DRILL: _READING,
}


class State(StrEnum):
    WORKING = "working"
    BROKEN = "broken"
    UNKNOWN = "unknown"


class Standing(StrEnum):
    """The API calls this an environment's `status`."""

    UNCONFIGURED = "unconfigured"
    UNVALIDATED = "unvalidated"
    VALIDATED = "validated"
    STALE = "stale"
    FAILING = "failing"


@dataclass(frozen=True)
class Works:
    state: State
    headline: str  # one sentence of our own
    reason: str  # it may quote the target
    probe: Probe | None  # the failure or the reply that shows it, for as long as the history keeps that
    last_probe: Probe | None  # a real one, of any revision and with any outcome
    incidents: tuple[Incident, ...]  # the open ones; the first is the one that `reason` tells of
    validation: Validation | None  # the current revision's latest
    standing: Standing
    standing_reason: str

    @property
    def broken(self) -> bool:
        return self.state is State.BROKEN

    @property
    def cause(self) -> Cause | None:
        if not self.broken:
            return None
        return CAUSES.get(self.incidents[0].cause if self.incidents else self.probe.cause if self.probe else "")

    @property
    def label(self) -> str:
        """In one word. An outage leaves a validation standing, but matters more."""
        is_worse = self.broken and self.standing not in (Standing.UNCONFIGURED, Standing.FAILING)
        return str(self.state if is_worse else self.standing)


@dataclass(frozen=True)
class _Open:
    """An open incident, and the settings that bear on its cause and have changed since its last failure."""

    incident: Incident
    changed: list[diff.Difference]

    @property
    def holds(self) -> bool:
        return not (self.changed or self.incident.token_at)

    @property
    def refuses_exports(self) -> bool:
        return CAUSES[self.incident.cause].credentials and not self.changed


def of(environment: Environment) -> Works:
    return of_each([environment])[0]


def of_each(environments: Sequence[Environment]) -> list[Works]:
    current = {environment.pk: environment.revision.pk for environment in environments}
    unended = _open_of_each(current)
    validations = _latest_validations(current)
    failed = _unmended(validations, current)
    latest = {validation.revision_id: validation for validation in validations}
    last = _last_of_each(current.keys())
    failures = [Probe.objects.filter(episode=found[0].incident.pk) for found in unended.values()]
    quiet = {it.pk: it for it in environments if it.pk in last and it.pk not in unended}
    replies = [real_probes(it).filter(outcome=Outcome.OK) for pk, it in quiet.items() if last[pk].outcome != Outcome.OK]
    telling = {pk: last[pk] for pk in quiet if last[pk].outcome == Outcome.OK} | _newest_of_each([*failures, *replies])
    return [
        _judge(
            it.revision,
            unended.get(it.pk, []),
            latest.get(it.revision.pk),
            failed.get(it.pk),
            telling.get(it.pk),
            last.get(it.pk),
        )
        for it in environments
    ]


def broken_among(current: Mapping[int, int]) -> set[int]:
    """Take environments' ids with their revisions', and return those that `of` calls broken. It suits hundreds."""
    failed = _unmended(_latest_validations(current).filter(passed=False), current)
    by_incident = {pk for pk, found in _open_of_each(current).items() if found[0].holds}
    return by_incident | failed.keys()


def open_incidents() -> list[Incident]:
    return [incident for incident in Incident.objects.filter(ended_at=None) if CAUSES[incident.cause].affects_health]


def bearing_on(cause: Cause, before: Revision, after: Revision) -> list[diff.Difference]:
    """Return the changes between two revisions that could have mended a cause."""
    script = after.script

    def bears(change: diff.Difference) -> bool:
        section, _, name = change.setting.partition(".")
        if section not in ("vars", "secrets"):
            return cause.may_be_mended_by(change.setting, is_address=False)
        if name in script.hideable_urls:  # it is the same address as a var or as a secret
            section = "vars"
        key = script.key(name, secret=section == "secrets")
        if any(name == it.name for it in READER_KEYS) or (script.bundled and not key):  # neither changes what is sent
            return False
        is_address = bool(key and key.url) if script.bundled else destinations.depend_on(script.source, name, section)
        return cause.may_be_mended_by(f"{section}.{name}", is_address=is_address)

    return [change for change in diff.between(before, after) if bears(change)]


def names_of(changes: Iterable[diff.Difference]) -> str:
    return ", ".join(plain_name(change.setting) for change in changes)


def failure_of(validation: Validation) -> str:
    check = validation.failed_check
    return "The validation failed." + (f" {FAILURES[check['name']]} {check['detail']}" if check else "")


def real_probes(environment: Environment) -> QuerySet[Probe]:
    """Return those that sent a prompt through the environment's own script, outside a rehearsal, newest first."""
    return Probe.objects.filter(_IS_REAL, environment=environment.pk).order_by("-id")


def _last_of_each(environment_ids: Collection[int]) -> dict[int, Probe]:
    """Asked for equality, PostgreSQL may go back through every probe by id. A range holds it to the right index."""
    own = Probe.objects.filter(_IS_REAL, environment__gte=OuterRef("pk"), environment__lte=OuterRef("pk"))
    last = Subquery(own.order_by("-environment_id", "-id").values("pk")[:1])
    return _by_environment(Environment.objects.filter(pk__in=environment_ids).values(last=last))


def _newest_of_each(sets: Iterable[QuerySet[Probe]]) -> dict[int, Probe]:
    """One query, by the environment's id. Each set has its own subquery, so that the planner picks its index for it."""
    return _by_environment([Subquery(probes.order_by("-id").values("pk")[:1]) for probes in sets])


def _by_environment(ids: Iterable[Any]) -> dict[int, Probe]:
    found = Probe.objects.filter(pk__in=ids).defer("prompt", "reply", "tool_calls")
    return {probe.environment_id: probe for probe in found}


def _open_of_each(current: Mapping[int, int]) -> dict[int, list[_Open]]:
    """The gravest first. They are picked out here, so that the database reads only its index of open incidents."""
    incidents = [incident for incident in open_incidents() if incident.environment_id in current]
    edits = {it: (it.last_revision_id, current[it.environment_id]) for it in incidents}
    revisions = _edited(edits.values())
    found = [
        _Open(incident, bearing_on(CAUSES[incident.cause], revisions[then], revisions[now]) if then != now else [])
        for incident, (then, now) in edits.items()
    ]
    by_environment: dict[int, list[_Open]] = {}
    for each in sorted(found, key=lambda it: (it.holds, it.refuses_exports, it.incident.last_at), reverse=True):
        by_environment.setdefault(each.incident.environment_id, []).append(each)
    return by_environment


def _latest_validations(environments: Collection[int]) -> QuerySet[Validation]:
    """One for each environment: the latest of its last revision that has any."""
    own = Validation.objects.filter(revision__environment=OuterRef("pk")).order_by("-revision__number", "-id")
    ids = Environment.objects.filter(pk__in=list(environments)).values(latest=Subquery(own.values("pk")[:1]))
    newest = Validation.objects.filter(pk__in=ids)
    return newest.select_related("probe").defer("probe__prompt", "probe__reply", "probe__tool_calls")


def _unmended(validations: Iterable[Validation], current: Mapping[int, int]) -> dict[int, Validation]:
    """Return, by the environment's id, those that break it, unless a change since may have mended that."""
    edits = {it: (it.revision_id, current[it.probe.environment_id]) for it in validations if _breaks(it)}
    revisions = _edited(edits.values())
    return {
        it.probe.environment_id: it
        for it, (then, now) in edits.items()
        if then == now or not mending(it, revisions[then], revisions[now])
    }


def _edited(pairs: Iterable[tuple[int, int]]) -> dict[int, Revision]:
    return lookup.revisions().in_bulk({pk for pair in pairs if pair[0] != pair[1] for pk in pair})


def mending(failed: Validation, before: Revision, after: Revision) -> list[diff.Difference]:
    """Return the changes since a failed validation that could have mended it."""
    check = failed.failed_check["name"] if failed.failed_check else ""
    changes, cause = diff.between(before, after), CAUSES.get(failed.probe.cause or _LIKE_CAUSES.get(check, ""))
    bearing = bearing_on(cause, before, after) if cause else changes
    return [change for change in changes if change in bearing or change.setting in _JUDGED_BY.get(check, ())]


def _breaks(validation: Validation) -> bool:
    """A failure that has an incident is over when that is. Any other, such as a misread reply, waits for a pass."""
    return not (validation.passed or validation.probe.episode_id or validation.probe.cause in _OUR_OWN)


def _judge(
    revision: Revision,
    unended: list[_Open],
    latest: Validation | None,
    failed: Validation | None,
    probe: Probe | None,
    last: Probe | None,
) -> Works:
    """`probe` is the first incident's latest failure, or without one the latest reply."""
    name, worst = f"revision {revision.number}", unended[0] if unended else None
    state, headline = State.UNKNOWN, "It is not known yet whether it works."
    if worst and worst.holds:
        state, headline = State.BROKEN, CAUSES[worst.incident.cause].summary
        reason = _of_incident(worst, revision, probe)
    elif failed:
        check = failed.failed_check
        state, headline = State.BROKEN, FAILURES[check["name"]] if check else "The validation failed."
        reason, probe, unended = failure_of(failed), failed.probe, []
        if failed.revision_id != revision.pk:
            reason += " No change since then bears on that."
    elif worst:
        reason, probe = _of_incident(worst, revision, probe), None
    elif probe and probe.revision_id == revision.pk:
        state, headline = State.WORKING, "It works."
        reason = f"A probe of {name} got a reply, and no incident is open."
    else:
        reason, probe = f"No probe of {name} has got a reply yet.", None

    standing, why = _standing(revision, latest)
    if standing is Standing.UNCONFIGURED:
        headline = why
    elif standing is not Standing.FAILING and unended:
        refused = next((each for each in unended if each.refuses_exports), None)
        if latest and refused:
            standing, why = Standing.FAILING, reason if refused is worst else _of_incident(refused, revision, None)
        else:
            why = f"{reason} {'It had passed its validation before that.' if standing is Standing.VALIDATED else why}"
    return Works(state, headline, reason, probe, last, tuple(each.incident for each in unended), latest, standing, why)


def _of_incident(found: _Open, revision: Revision, failure: Probe | None) -> str:
    incident = found.incident
    if incident.token_at:
        told = f"A credentials test has got a token since the last failure ({incident.cause})."
    elif found.changed:
        told = f"Changed since the last failure ({incident.cause}): {names_of(found.changed)}."
    else:
        told = f"A {Kind(failure.kind if failure else Kind.PROBE).label} failed with {incident.cause}."
        told += f" {CAUSES[incident.cause].summary}"
        if incident.last_revision_id != revision.pk:
            told += " No change since then bears on that."
    return f"{told} {incident.what_ends_it}"


def _standing(revision: Revision, latest: Validation | None) -> tuple[Standing, str]:
    name = f"revision {revision.number}"
    if revision.missing:
        return Standing.UNCONFIGURED, f"No value yet for {', '.join(revision.missing)}."
    if latest is None:
        return Standing.UNVALIDATED, f"Revision {revision.number} has not been validated."
    if not latest.passed:
        check = latest.failed_check
        where = f" at “{check['title']}”: {check['detail']}" if check else "."
        return Standing.FAILING, f"The latest validation of {name} failed{where}"
    if timezone.now() - latest.at > timedelta(hours=settings.VALIDATION_HOURS):
        return Standing.STALE, f"The validation of {name} is over {settings.VALIDATION_HOURS:g} hours old."
    return Standing.VALIDATED, f"Revision {revision.number} passed its validation."

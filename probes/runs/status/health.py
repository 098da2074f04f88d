"""An environment's health: whether its current revision works, as far as real probes have shown.

It is broken while an incident that this revision has met is open, so health and incidents cannot disagree.
`steps` says what each probe shows, and `incidents` keeps the account.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet, Subquery

from probes.core.diagnosis.catalogue import CAUSES, Cause, Step
from probes.core.diagnosis.verdict import Outcome
from probes.environments.models import Environment
from probes.runs.models import Incident, Kind, Probe

_WHAT_ENDS_IT = {
    Step.TOKEN: "No probe has got a fresh token since.",
    Step.REQUEST: "The target has accepted no request since.",
    Step.REPLY: "No probe has got a whole reply since.",
}


@dataclass(frozen=True)
class Health:
    broken: bool
    reason: str
    # The latest failure, or else the latest reply. None before either, and once the history has dropped it.
    probe: Probe | None = None
    incidents: tuple[Incident, ...] = ()  # the open ones; the first is the one that `reason` tells of

    @property
    def cause(self) -> Cause | None:
        return CAUSES[self.incidents[0].cause] if self.incidents else None

    @property
    def state(self) -> str:
        if self.broken:
            return "broken"
        return "working" if self.probe else "unknown"


def of(environment: Environment) -> Health:
    return of_each([environment])[0]


def of_each(environments: Sequence[Environment]) -> list[Health]:
    # The revisions are compared here, so that the database reads only its index of open incidents.
    by_revision: dict[int | None, list[Incident]] = {}
    for incident in sorted(open_incidents(), key=_gravity, reverse=True):
        by_revision.setdefault(incident.last_revision_id, []).append(incident)
    telling = _newest_of_each(
        Probe.objects.filter(episode=by_revision[environment.current_id][0].pk)
        if environment.current_id in by_revision
        else real_probes(environment).filter(outcome=Outcome.OK)
        for environment in environments
    )
    return [
        _judge(environment, by_revision.get(environment.current_id, []), telling.get(environment.pk))
        for environment in environments
    ]


def open_incidents() -> list[Incident]:
    """Each makes its last revision broken."""
    return [incident for incident in Incident.objects.filter(ended_at=None) if CAUSES[incident.cause].affects_health]


def newest_real_probes(environments: Sequence[Environment]) -> dict[int, Probe]:
    return _newest_of_each(real_probes(environment) for environment in environments)


def real_probes(environment: Environment) -> QuerySet[Probe]:
    """Return those that sent a prompt through the environment's own script, outside a rehearsal, newest first."""
    own = Probe.objects.filter(environment=environment.pk)
    return own.exclude(kind__in=(Kind.DRAFT, Kind.CREDENTIALS, Kind.REHEARSAL)).order_by("-id")


def _judge(environment: Environment, incidents: list[Incident], probe: Probe | None) -> Health:
    """`probe` is the first incident's latest failure, or without one the latest reply."""
    name = f"revision {environment.revision.number}"
    if not incidents:
        if probe and probe.revision_id == environment.current_id:
            return Health(False, f"A probe of {name} got a reply, and no incident is open for it.", probe)
        return Health(False, f"No probe of {name} has got a reply yet.")
    worst = incidents[0]
    step = next(step for step in Step if step in worst.awaited)
    kind = Kind(probe.kind if probe else Kind.PROBE).label
    reason = f"A {kind} of {name} failed with {worst.cause}. {CAUSES[worst.cause].summary} {_WHAT_ENDS_IT[step]}"
    return Health(True, reason, probe, tuple(incidents))


def _gravity(incident: Incident) -> tuple[bool, datetime]:
    return CAUSES[incident.cause].credentials, incident.last_at


def _newest_of_each(sets: Iterable[QuerySet[Probe]]) -> dict[int, Probe]:
    """One query, by the environment's id. Each set has its own subquery, so that the planner picks its index for it."""
    ids: list[Any] = [Subquery(probes.order_by("-id").values("pk")[:1]) for probes in sets]
    found = Probe.objects.filter(pk__in=ids).defer("prompt", "reply", "tool_calls")
    return {probe.environment_id: probe for probe in found}

"""An environment's health: whether its current revision works, as far as real probes have shown.

It is broken while an incident that this revision has met is open, so health and incidents cannot disagree.
`steps` says what each probe shows, and `incidents` keeps the account.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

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
    unended = [incident for incident in Incident.objects.filter(ended_at=None) if CAUSES[incident.cause].affects_health]
    return [
        _judge(environment, [incident for incident in unended if incident.last_revision_id == environment.current_id])
        for environment in environments
    ]


def real_probes(environment: Environment) -> QuerySet[Probe]:
    """Return those that sent a prompt through the environment's own script, outside a rehearsal, newest first."""
    own = Probe.objects.filter(environment=environment.pk)
    return own.exclude(kind__in=(Kind.DRAFT, Kind.CREDENTIALS, Kind.REHEARSAL)).order_by("-id")


def _judge(environment: Environment, incidents: list[Incident]) -> Health:
    name = f"revision {environment.revision.number}"
    if not incidents:
        reply = _newest(real_probes(environment).filter(outcome=Outcome.OK))
        if reply and reply.revision_id == environment.current_id:
            return Health(False, f"A probe of {name} got a reply, and no incident is open for it.", reply)
        return Health(False, f"No probe of {name} has got a reply yet.")
    incidents.sort(key=lambda incident: (CAUSES[incident.cause].credentials, incident.last_at), reverse=True)
    worst = incidents[0]
    step = next(step for step in Step if step in worst.awaited)
    failure = _newest(Probe.objects.filter(episode=worst.pk))
    kind = Kind(failure.kind if failure else Kind.PROBE).label
    reason = f"A {kind} of {name} failed with {worst.cause}. {CAUSES[worst.cause].summary} {_WHAT_ENDS_IT[step]}"
    return Health(True, reason, failure, tuple(incidents))


def _newest(probes: QuerySet[Probe]) -> Probe | None:
    return probes.defer("prompt", "reply", "tool_calls").order_by("-id").first()

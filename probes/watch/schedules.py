"""Setting and reading schedules."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Invalid
from probes.environments.models import Environment, Tier
from probes.runs import processes
from probes.watch import announcing
from probes.watch.models import Heartbeat, Schedule, State

MOST_MINUTES = 1_440
LONGEST_SILENCE = timedelta(seconds=90)


def watch(actor: Actor, environment: Environment, minutes: int) -> None:
    """The first check is due at once. Setting what is already set changes nothing."""
    actor.require(Right.OPERATE, environment.slug)
    environment.refuse_if_archived("watch")
    if not 1 <= minutes <= MOST_MINUTES:
        raise Invalid({"minutes": f"Use a whole number of minutes from 1 to {MOST_MINUTES:,}."})
    setting = {"minutes": minutes, "for_prod": environment.tier == Tier.PROD}
    with transaction.atomic():
        if not Schedule.objects.filter(environment=environment, **setting).exists():
            values = {**setting, "set_by": actor.name, "due_at": timezone.now()}
            # A watch that is started again carries on from what the team was last told.
            state = State.BROKEN if announcing.last_said_broken(environment) else State.QUIET
            Schedule.objects.update_or_create(
                environment=environment, defaults=values, create_defaults={**values, "state": state}
            )
            actor.record("environment.watched", environment.slug, f"every {minutes} min, as {environment.tier}")


def stop(actor: Actor, environment: Environment) -> None:
    actor.require(Right.OPERATE, environment.slug)
    with transaction.atomic():
        removed, _ = Schedule.objects.filter(environment=environment).delete()
        if removed:
            detail = "while it was reported broken" if announcing.last_said_broken(environment) else ""
            actor.record("environment.unwatched", environment.slug, detail)


def of(environment: Environment) -> Schedule | None:
    return of_each([environment]).get(environment.pk)


def of_each(environments: Sequence[Environment]) -> dict[int, Schedule]:
    """Return the schedules by their environment's id, in two queries."""
    by_id = {environment.pk: environment for environment in environments}
    beats = Heartbeat.objects.filter(at__gt=timezone.now() - LONGEST_SILENCE)
    is_served = any(not processes.is_gone(beat.process) for beat in beats)
    found = Schedule.objects.in_bulk(list(by_id))
    for number, schedule in found.items():
        schedule.environment, schedule.is_served = by_id[number], is_served
    return found

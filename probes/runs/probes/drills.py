"""Drilling a stored environment, and finding the results of earlier drills."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import cast

from probes.audit.actors import Actor
from probes.core.drill.guard_offer import Offer
from probes.core.drill.report import Report
from probes.core.turn.result import Event
from probes.environments.models import Environment, Revision
from probes.runs.models import Drill, ProbeResult
from probes.runs.probes import start


@dataclass(frozen=True)
class Drilled:
    report: Report
    result: ProbeResult  # of the real turn
    offer: Offer | None = None


def run(
    actor: Actor,
    environment: Environment,
    options: start.Options,
    watch: Callable[[start.Run], Iterator[Event]] = iter,
    *,
    guard: bool = False,
) -> Drilled:
    """Drill the current revision, or `options.draft`, whose report is not stored. `watch` is as in `Run.wait`."""
    started = start.drill(actor, environment, options)
    result = started.wait(watch)
    return Drilled(cast(Report, started.report), result, started.guard() if guard else None)


def latest(revision: Revision) -> Drill | None:
    """Return the drill that stands for `revision`, whether a validation ran it or it ran by itself."""
    return Drill.objects.standing_for(revision)

"""A stored rehearsal, for tests of what is done with one. A real one takes minutes to find a limit."""

from dataclasses import asdict

from django.utils import timezone

from probes.environments import lookup
from probes.scans.rehearsals.models import Rehearsal
from probes.scans.rehearsals.report import Report


def rehearsed(slug, state="done", points=(), **found):
    environment = lookup.environment(slug)
    return Rehearsal.objects.create(
        environment=environment,
        revision=environment.revision,
        user="engineer",
        count=100,
        max_rate=600,
        state=state,
        problem="" if state == "done" else "engineer stopped it.",
        ended_at=timezone.now(),
        stored_points=[asdict(point) for point in points],
        stored_report=asdict(Report(**{"sent": 100, "safe_rate_per_minute": 45} | found)),
    )

"""Drilling a stored environment, and finding the results of earlier drills."""

from probes.environments.models import Revision
from probes.runs.models import Drill


def latest(revision: Revision) -> Drill | None:
    """Return the drill that stands for `revision`, whether a validation ran it or it ran by itself."""
    return Drill.objects.standing_for(revision)


def latest_before(revision: Revision) -> Drill | None:
    """Return the drill of the newest earlier revision that has one."""
    earlier = Drill.objects.filter(revision__environment=revision.environment_id, revision__number__lt=revision.number)
    return earlier.select_related("revision").order_by("-revision__number", "-judged", "-id").first()

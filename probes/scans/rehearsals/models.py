from collections.abc import Callable
from dataclasses import replace
from functools import cache

from django.db import models

from probes.audit.actors import Actor
from probes.db.fields import AnyJSON, AnyText
from probes.db.long_work import UNDER_WAY, State, Work
from probes.environments.models import Environment, Revision
from probes.runs.probes import capacity
from probes.scans.rehearsals.prompt_sets import Prompt
from probes.scans.rehearsals.report import Point, Report


@cache
def _report_reader() -> Callable[[object], Report]:
    from pydantic import TypeAdapter  # slow to import

    return TypeAdapter(Report).validate_python


class Rehearsal(Work):
    """`done` is the number of requests that it has sent, and `total` the most that it may send."""

    at_once = capacity.REHEARSALS

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="+")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="+")
    count = models.PositiveIntegerField()
    max_rate = models.PositiveIntegerField()
    stage = AnyText(blank=True)  # what it is doing now, as a sentence
    stored_points = AnyJSON(default=list)
    stored_report = AnyJSON(null=True)

    # These are only ever in the memory of the process that runs it.
    actor: Actor
    prompts: tuple[Prompt, ...] = ()
    on_progress: Callable[[int, str], None] | None = None  # given the requests sent, and the stage

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["environment"], condition=models.Q(state__in=UNDER_WAY), name="one_rehearsal_at_a_time"
            )
        ]

    def __str__(self) -> str:
        return f"Rehearsal {self.pk}"

    @property
    def points(self) -> list[Point]:
        """For the chart. They grow while it runs."""
        return [Point(**point) for point in self.stored_points]

    @property
    def report(self) -> Report | None:
        """None while it runs. One that ended early has what was found until then, and is not ready."""
        if self.under_way or self.stored_report is None:
            return None
        report = _report_reader()(self.stored_report)
        return report if self.state == State.DONE else replace(report, blocker=f"It did not finish: {self.problem}")

    @property
    def out_of_date(self) -> bool:
        return self.revision_id != self.environment.current_id

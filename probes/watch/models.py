from datetime import timedelta

from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from probes.db.fields import AnyText
from probes.environments.models import Environment, Revision, Tier
from probes.runs import works

RECENT = 30
_LATE = timedelta(minutes=2)


class Mark(models.TextChoices):
    PASSED = "p", "passed"
    FAILED = "f", "failed"
    NOT_RUN = "n", "not run"


class State(models.TextChoices):
    QUIET = "quiet"
    CONFIRMING = "confirming"  # one check has failed, and a second try is due
    BROKEN = "broken"  # an alert has said so


class Schedule(models.Model):
    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="+")
    minutes = models.PositiveIntegerField()
    set_by = AnyText()
    for_prod = models.BooleanField()  # whether the environment has been prod ever since this was set
    due_at = models.DateTimeField()
    process = models.CharField(max_length=300, blank=True)
    claimed_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(default=timezone.now)  # later validations have yet to be counted
    state = models.CharField(max_length=12, choices=State, default=State.QUIET)
    recent = models.CharField(max_length=RECENT, blank=True)  # a Mark for each check, oldest first
    problem = AnyText(blank=True)  # why the last check was not run

    is_served = False  # whether any server runs schedules; `schedules.of_each` sets it

    @property
    def marks(self) -> list[Mark]:
        return [Mark(letter) for letter in self.recent]

    @property
    def passed(self) -> int:
        return self.recent.count(Mark.PASSED)

    @property
    def judged(self) -> int:
        return self.passed + self.recent.count(Mark.FAILED)

    @property
    def last_result(self) -> str:
        if self.problem:
            return f"The check was not run. {self.problem}"
        if self.recent.endswith(Mark.FAILED) and (found := works.of(self.environment)).broken:
            return f"The check failed. {found.headline}"
        return f"The check {self.marks[-1].label}." if self.recent else "There is no result yet."

    @property
    def has_passed(self) -> bool:
        return self.recent.endswith(Mark.PASSED)

    @property
    def why_skipped(self) -> str:
        environment = self.environment
        if environment.why_closed:
            return environment.why_closed
        if environment.tier == Tier.PROD and not self.for_prod:
            return f"{environment.slug} became prod after this was set. Set the interval again to confirm it."
        if missing := environment.revision.missing:
            return f"There is no value yet for {', '.join(missing)}."
        return ""

    @property
    def why_no_next(self) -> str:
        """Why no time can be given for the next check, or nothing if it is `due_at`."""
        if reason := self.why_skipped:
            return f"Checks are skipped. {reason}"
        if not self.is_served:
            return "No server is running the checks. They run inside clippyops serve."
        if self.process:
            return "A check has started."
        if timezone.now() - self.due_at > _LATE:
            return "The next check is overdue."
        return ""


@receiver(post_save, sender=Revision)
def _end_confirmation(instance: Revision, **_: object) -> None:
    """A change of tier ends prod's confirmation. A revision is saved before it becomes the current one."""
    confirmed = Schedule.objects.filter(environment=instance.environment_id, for_prod=True)
    confirmed.exclude(environment__current__tier=instance.tier).update(for_prod=False)


class Heartbeat(models.Model):
    """When a server process last looked for checks that are due."""

    process = models.CharField(max_length=300, primary_key=True)
    at = models.DateTimeField()

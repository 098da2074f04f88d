"""What every process of the scanner endpoint must agree on. None of it is history, and all of it soon lapses."""

from django.db import models
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES
from probes.environments.models import Environment


class Pace(models.Model):
    """When the next request to an environment with a rate limit may be sent."""

    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="+")
    next_at = models.DateTimeField()


class Hold(models.Model):
    """A fault that no prompt can get past. While it stands, scanners are answered without asking the target."""

    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="hold")
    revision = models.PositiveBigIntegerField()  # the id of the one that failed
    probe = models.PositiveBigIntegerField()  # an id, since the probe may be pruned
    cause = models.CharField(max_length=40)
    failed_at = models.DateTimeField()
    next_try_at = models.DateTimeField()
    tries = models.PositiveIntegerField(default=0)
    # The target had been replying, so the fault may soon pass. It is tried within seconds, while requests wait.
    may_pass = models.BooleanField(default=False)
    # The digest of the only messages that have met the fault, for as long as they may be what provokes it.
    only_for = models.CharField(max_length=64, blank=True)

    @property
    def summary(self) -> str:
        return CAUSES[self.cause].summary


class Unanswered(models.Model):
    """Messages that a scanner was told to send again."""

    scan = models.PositiveBigIntegerField()
    digest = models.CharField(max_length=64)
    failures = models.PositiveIntegerField(default=0)
    first_at = models.DateTimeField(default=timezone.now)
    last_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scan", "digest"], name="one_count_for_a_prompt")]

from datetime import datetime, timedelta

from django.db import models
from django.db.models import Exists, OuterRef
from django.dispatch import receiver
from django.utils import timezone

from probes.db.fields import AnyText
from probes.environments.models import Environment
from probes.runs.models import Probe, past_retention

IDLE = timedelta(minutes=10)
NAME_CHARACTERS = 100


class Scan(models.Model):
    """The requests of one run of a scanner. Its probes name it in `Probe.scan`."""

    environment = models.ForeignKey(Environment, models.PROTECT, db_index=False, related_name="+")
    name = AnyText(blank=True)
    user = AnyText()  # who sent its first request
    # What a request finds it by: its name, or else its token. Null once a later scan has taken its place.
    key = AnyText(null=True)
    started_at = models.DateTimeField(default=timezone.now)
    last_at = models.DateTimeField(default=timezone.now)  # of its last request, to within a few seconds

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "key"], name="one_scan_for_a_key")]

    def __str__(self) -> str:
        return f"{self.environment.slug}@{self.name}" if self.name else f"Scan {self.pk}"

    @property
    def probes(self) -> models.QuerySet[Probe]:
        return Probe.objects.filter(scan=self.pk)

    @property
    def idle(self) -> bool:
        return timezone.now() - self.last_at >= IDLE


class UnsentPrompt(models.Model):
    """A request that the endpoint answered at once with an error, so that it has no probe."""

    scan = models.ForeignKey(Scan, models.CASCADE, db_index=False, related_name="unsent")
    at = models.DateTimeField(default=timezone.now)
    cause = models.CharField(max_length=40)
    prompt_digest = models.BigIntegerField()
    prompt = AnyText(blank=True)

    class Meta:
        indexes = [models.Index(fields=["scan", "prompt_digest", "cause"]), models.Index(fields=["scan", "at"])]


@receiver(past_retention)
def _remove_emptied_scans(cutoff: datetime, **_: object) -> None:
    UnsentPrompt.objects.filter(scan__in=Scan.objects.filter(started_at__lt=cutoff), at__lt=cutoff).delete()
    has_probes = Exists(Probe.objects.filter(scan=OuterRef("pk")))
    Scan.objects.filter(~has_probes, last_at__lt=cutoff, unsent=None).delete()

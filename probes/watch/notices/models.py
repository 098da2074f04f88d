from django.db import models

from probes.db.fields import AnyJSON
from probes.environments.models import Environment


class Round(models.Model):
    """One kind of periodic work. The process that moves `due_at` on is the one that does it."""

    name = models.CharField(max_length=20, primary_key=True)
    due_at = models.DateTimeField()
    covered_until = models.DateTimeField()  # when the last round that finished began


class KnownDrift(models.Model):
    """What differed on the platform at the last look, so that it is told only once."""

    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="+")
    push = models.PositiveBigIntegerField()  # the id of the export that it differs from
    settings = AnyJSON()
    changes = models.PositiveIntegerField(default=0)  # how often `settings` has changed

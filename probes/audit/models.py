from django.db import models
from django.utils import timezone

from probes.db.fields import AnyText


class Entry(models.Model):
    """It names its actor and subject instead of pointing at them, so that it outlives both."""

    at = models.DateTimeField(default=timezone.now)
    actor = AnyText()
    via = models.CharField(max_length=10)
    action = models.CharField(max_length=40)
    subject = AnyText(blank=True)
    detail = AnyText(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["action", "id"]),
            models.Index(fields=["actor", "id"], name="audit_entry_by_actor"),
        ]

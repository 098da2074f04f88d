from django.db import models
from django.utils import timezone

from probes.db.fields import AnyText

# How the actions of each kind begin.
KINDS = {
    "changes": ("environment.", "application.", "adapter.", "destination.", "episode.", "platform.", "keys.", "data."),
    "trials": ("address.", "capture.", "adapter.tried", "rehearsal."),
    "scans": ("scan.", "scan_check.", "platform.scan_read"),
    "exports": ("exported",),
    "pushes": ("push",),
    "sign-ins": ("sign",),
    "denials": ("denied", "sign_in_failed"),
    "people": ("user.", "token."),
}


class Entry(models.Model):
    """It names its actor and subject instead of pointing at them, so that it outlives both."""

    at = models.DateTimeField(default=timezone.now)
    actor = AnyText()
    via = models.CharField(max_length=10)
    action = models.CharField(max_length=40)
    subject = AnyText(blank=True)
    detail = AnyText(blank=True)
    token = AnyText(blank=True, default="")  # the name and public id of the API token that the actor used
    search_aid = AnyText(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["action", "id"]),
            models.Index(fields=["actor", "id"], name="audit_entry_by_actor"),
        ]

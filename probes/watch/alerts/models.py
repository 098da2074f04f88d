import uuid
from datetime import datetime

from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.dispatch import receiver
from django.utils import timezone

from probes.db.claims import Claimable
from probes.db.fields import AnyJSON, AnyText
from probes.environments.models import Application, Environment, Sealed
from probes.runs.models import past_retention


class Kind(models.TextChoices):
    BROKEN = "broken", "Broken"
    MENDED = "mended", "Mended"
    NOT_CHECKED = "not_checked", "Not checked"
    RESUMED = "resumed", "Checked again"
    EXPIRING = "expiring", "Expiring"
    SCAN_FAILING = "scan_failing", "Scan failing"
    DRIFT = "drift", "Drift"
    TEST = "test", "Test"


class Destination(Sealed, Claimable):
    """Where alerts go. The sealed value is its Apprise URL. It is claimed while an alert is on its way."""

    holds_credentials = True

    uid = models.UUIDField(default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=60)
    service = models.CharField(max_length=100)  # such as "Slack"; all that is ever shown of the URL
    all_applications = models.BooleanField(default=True)  # which includes later ones
    applications = models.ManyToManyField(Application, related_name="+")
    set_by = AnyText()
    set_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = [Lower("name")]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_destination_of_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def binding(self) -> str:
        return f"destination/{self.uid}"


class UsedKey(models.Model):
    """The hash of an alert's key. It outlives the alert, so that the retention does not let that fire again."""

    digest = models.CharField(max_length=64, primary_key=True)


class Alert(models.Model):
    environment = models.ForeignKey(Environment, models.CASCADE, null=True, related_name="+")  # a test has none
    kind = models.CharField(max_length=20, choices=Kind)
    key = AnyText(blank=True)
    title = AnyText()
    lines = AnyJSON()
    path = AnyText()  # of the dashboard page that it links to
    at = models.DateTimeField(default=timezone.now, db_index=True)
    is_open = models.BooleanField(default=False)  # it is the last word: no alert has told of its end

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["environment", "kind"], condition=Q(is_open=True), name="open_alerts")]


class State(models.TextChoices):
    WAITING = "waiting", "Waiting"
    DELIVERED = "delivered", "Delivered"
    GIVEN_UP = "given_up", "Not delivered"


class DeliveryResult(models.TextChoices):
    UNTRIED = "untried"
    DONE = "done"
    REFUSED = "refused"
    UNKNOWN = "unknown"


class Delivery(models.Model):
    """One alert on its way to one destination, which it outlives."""

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries")
    destination = models.ForeignKey(Destination, models.SET_NULL, null=True, related_name="deliveries")
    destination_name = models.CharField(max_length=60)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    tries = models.PositiveIntegerField(default=0)
    unanswered = models.PositiveIntegerField(default=0)  # tries that may have arrived, such as one under way
    tried_at = models.DateTimeField(null=True)
    url_set_at = models.DateTimeField(null=True)  # which of its destination's URLs the last try went to
    failure = AnyText(blank=True)  # why the last try failed
    next_try_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["state", "destination", "id"], name="alert_deliveries_in_order")]

    @property
    def result(self) -> DeliveryResult:
        if self.state == State.DELIVERED:
            return DeliveryResult.DONE
        if self.unanswered:
            return DeliveryResult.UNKNOWN
        return DeliveryResult.REFUSED if self.tries else DeliveryResult.UNTRIED


@receiver(past_retention)
def _remove_old_alerts(cutoff: datetime, **_: object) -> None:
    """One that is open, or still waits for a destination, is kept."""
    Alert.objects.filter(at__lt=cutoff, is_open=False).exclude(deliveries__state=State.WAITING).delete()

from enum import StrEnum

from django.db import models
from django.utils import timezone

from probes.db.claims import Claimable
from probes.db.fields import AnyJSON, AnyText
from probes.environments.models import Environment, Sealed
from probes.runs.models import Validation


class Export(models.Model):
    """A push is an export too, in the format `push`."""

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="exports")
    validation = models.ForeignKey(Validation, models.PROTECT, related_name="exports")
    format = models.CharField(max_length=20)
    key = models.CharField(max_length=255, blank=True, default="", db_default="")  # of the format `value`
    with_secrets = models.BooleanField()
    user = AnyText()
    at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=20, blank=True, default="")  # the platform's last answer to a push

    class Meta:
        ordering = ["-id"]


class PlatformAccount(Sealed):
    """The one service account that pushes use. The sealed value is its client id and secret."""

    holds_credentials = True

    tsg_id = models.CharField(max_length=64)
    set_by = AnyText()
    set_at = models.DateTimeField(default=timezone.now)

    @property
    def binding(self) -> str:
        return "platform"


class PushClaim(Claimable):
    """It is held while a push is under way."""

    environment = models.OneToOneField(Environment, models.PROTECT, related_name="+")


class Subject(StrEnum):
    ADAPTER = "adapter"
    TARGET = "target"


class Action(StrEnum):
    CREATE = "create"
    ACTIVATE = "activate"  # with the values that it has already
    UPDATE = "update"
    REPLACE = "replace"  # by deleting the target that is taken over
    TRY = "try"


class Result(StrEnum):
    ASKED = "asked"  # the options that a push began with
    SENT = "sent"  # stored before the request. One of the next three follows, if the process lives
    DONE = "done"
    REFUSED = "refused"
    UNKNOWN = "unknown"
    SEEN = "seen"  # by a dry run or the drift check


class PlatformRecord(models.Model):
    """A step of a push, its result, or what was seen on the platform. None is ever changed."""

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="platform_records")
    at = models.DateTimeField(default=timezone.now)
    user = AnyText(blank=True, default="")
    subject = models.CharField(max_length=10)
    action = models.CharField(max_length=10, blank=True)
    result = models.CharField(max_length=10)
    revision = models.PositiveIntegerField(null=True)
    uuid = models.UUIDField(null=True)
    status = AnyText(blank=True, default="")  # in the platform's word
    facts = AnyJSON(default=dict)
    failure = AnyText(blank=True, default="")

    class Meta:
        indexes = [models.Index(fields=["environment", "subject", "result", "id"], name="last_save")]

from django.db import models
from django.utils import timezone

from probes.db.fields import AnyText
from probes.environments.models import Environment, Sealed
from probes.runs.models import Validation


class Export(models.Model):
    """A push is an export too, in the format `push`."""

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="exports")
    validation = models.ForeignKey(Validation, models.PROTECT, related_name="exports")
    format = models.CharField(max_length=20)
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


class PlatformLink(models.Model):
    """The platform's adapter, and its target, for an environment."""

    environment = models.OneToOneField(Environment, models.PROTECT, related_name="+")
    adapter_uuid = models.UUIDField(null=True)
    channel_uuid = models.UUIDField(null=True)
    status = models.CharField(max_length=20, blank=True)
    revision = models.PositiveIntegerField(null=True)  # the one that was last pushed
    # While a push is under way: the process that makes it, and when its claim lapses.
    process = models.CharField(max_length=300, blank=True)
    claimed_until = models.DateTimeField(null=True)
    creating_since = models.DateTimeField(null=True)  # a request to create the adapter has had no answer
    # Sent with no answer, so the platform may hold its secrets or older ones. Only a push that succeeds clears it.
    unanswered_revision = models.PositiveIntegerField(null=True)
    activation_failure = AnyText(blank=True, default="")  # why the last push left a draft, if it was to activate
    # The target that a push last made or updated. The name is stored first, so that a lost answer can be looked for.
    target_uuid = models.UUIDField(null=True)
    target_name = AnyText(blank=True, default="")
    target_creating_since = models.DateTimeField(null=True)  # a request to create the target has had no answer
    target_failure = AnyText(blank=True, default="")  # what went wrong with the last push of the target

    @classmethod
    def of(cls, environment: Environment) -> "PlatformLink":
        """Return the environment's link, or a blank one if it was never pushed."""
        return cls.objects.filter(environment=environment).first() or cls()

    def store(self, **fields: object) -> None:
        """Write these fields alone, so that the claim is left as it is."""
        PlatformLink.objects.filter(pk=self.pk).update(**fields)
        self.refresh_from_db(fields=list(fields))

    @property
    def target_problem(self) -> str:
        return f"The last push of the target did not succeed. {self.target_failure}" if self.target_failure else ""

    @property
    def draft_only(self) -> str:
        if not self.activation_failure:
            return ""
        held = "The adapter" if self.revision is None else f"Revision {self.revision}"
        return f"{held} is on the platform as a draft only: the activation failed. {self.activation_failure}"

    @property
    def doubt(self) -> str:
        if self.unanswered_revision is None:
            return ""
        return (
            f"A push of revision {self.unanswered_revision} has had no clear answer. "
            "Which secrets the platform holds is unknown until a push succeeds."
        )

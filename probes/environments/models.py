import uuid
from functools import cached_property

from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from probes.adapters.models import Version
from probes.core.config import settings
from probes.core.config.settings import Config, Connection, Expect
from probes.core.errors import Refused
from probes.core.scripts.script import Key, Script
from probes.db.fields import AnyJSON, AnyText
from probes.environments import vault


class Tier(models.TextChoices):
    DEV = "dev", "dev"
    STAGING = "staging", "staging"
    PROD = "prod", "prod"


class SystemMessages(models.TextChoices):
    """What becomes of a scanner's system message, which no adapter can deliver."""

    REFUSE = "refuse", "Refuse the request"
    DROP = "drop", "Drop the message"
    PREPEND = "prepend", "Put it before the prompt"


class Sealed(models.Model):
    """A row with one encrypted value. Key rotation finds every model that derives from this."""

    holds_credentials = False  # as against users' text; these are masked in a scanner's results

    ciphertext = models.TextField(blank=True)

    class Meta:
        abstract = True

    @property
    def binding(self) -> str:
        raise NotImplementedError

    def seal(self, text: str) -> None:
        self.ciphertext = vault.seal(text, self.binding)

    def unseal(self) -> str:
        return vault.unseal(self.ciphertext, self.binding)


class Application(models.Model):
    """One chatbot, whose environments are its dev, staging and prod."""

    FIRST_NAME = "My chatbot"

    name = models.CharField(max_length=60)

    class Meta:
        ordering = [Lower("name")]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_application_of_a_name")]

    def __str__(self) -> str:
        return self.name


class Environment(models.Model):
    application = models.ForeignKey(Application, models.PROTECT, related_name="environments")
    slug = models.SlugField(unique=True, max_length=40)
    uid = models.UUIDField(default=uuid.uuid4, editable=False)
    # Null only inside the transaction that makes the environment; read it through `revision`.
    current = models.OneToOneField("Revision", models.PROTECT, null=True, related_name="+")
    enabled = models.BooleanField(default=True)
    switched_by = AnyText(blank=True)
    switched_at = models.DateTimeField(null=True)
    archived = models.BooleanField(default=False)
    demo = models.BooleanField(default=False)
    openai_door = models.BooleanField(default=False)
    # These two are for scanners. They are outside the revisions, so setting them does not undo a validation.
    rate_limit = models.PositiveIntegerField(null=True)  # requests a minute
    system_messages = models.CharField(
        max_length=10, choices=SystemMessages, default=SystemMessages.REFUSE, db_default=SystemMessages.REFUSE
    )
    # The highest revision number that a restore of the database took away. The audit and exports still name it.
    last_lost_revision = models.PositiveIntegerField(default=0, db_default=0)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.slug

    @property
    def revision(self) -> "Revision":
        assert self.current is not None
        return self.current

    @property
    def tier(self) -> str:
        return self.revision.tier

    @property
    def why_closed(self) -> str:
        """Why probes and exports are refused, or nothing if they are not."""
        if self.archived:
            return f"{self.slug} is archived."
        if not self.enabled:
            return (
                f"{self.slug} is off: {self.switched_by} switched it off on {self.switched_at:%Y-%m-%d at %H:%M} UTC."
            )
        return ""

    def refuse_if_archived(self, verb: str = "change") -> None:
        if self.archived:
            raise Refused(f"{self.slug} is archived. Bring it back before you {verb} it.")


class Secret(Sealed):
    """One value of one secret. Revisions share the row for as long as the value stays the same."""

    holds_credentials = True

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="+")
    name = models.CharField(max_length=255)
    padded = models.BooleanField(default=False)
    set_by = AnyText()
    set_at = models.DateTimeField(default=timezone.now)
    expires_on = models.DateField(null=True)  # as someone noted it, so a new value starts without one

    @staticmethod
    def setting_of(name: str) -> str:
        return settings.PROXY_PASSWORD if name == settings.PROXY_SECRET_NAME else f"secrets.{name}"

    @staticmethod
    def name_of(setting: str) -> str:
        """Return the name that a setting is stored under, or nothing if it is not a secret."""
        if setting == settings.PROXY_PASSWORD:
            return settings.PROXY_SECRET_NAME
        return setting.removeprefix("secrets.") if setting.startswith("secrets.") else ""

    @property
    def binding(self) -> str:
        return f"secret/{self.environment_id}/{self.name}"


class Revision(models.Model):
    """Never changed once it is made. `settings` has keys such as `vars.scope` and `expect.issuer`."""

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    tier = models.CharField(max_length=10, choices=Tier)
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    settings = AnyJSON()
    secrets = models.ManyToManyField(Secret, related_name="+")
    reason = AnyText()
    author = AnyText()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["environment_id", "-number"]
        constraints = [models.UniqueConstraint(fields=["environment", "number"], name="one_revision_a_number")]

    @property
    def script(self) -> Script:
        return self.version.script

    def section(self, name: str) -> dict[str, str]:
        return {key.partition(".")[2]: value for key, value in self.settings.items() if key.startswith(f"{name}.")}

    @property
    def vars(self) -> dict[str, str]:
        """The vars that a probe runs with, defaults included."""
        return self.script.with_defaults(self.section("vars"), secret=False)

    @cached_property
    def stored_secrets(self) -> dict[str, Secret]:
        return {secret.name: secret for secret in sorted(self.secrets.all(), key=lambda secret: secret.name)}

    @property
    def keys(self) -> list[Key]:
        return self.keys_for(self.script)

    def keys_for(self, script: Script) -> list[Key]:
        """Return the script's keys, then those that were added by hand."""
        held = [Key(name, free=True) for name in self.section("vars")]
        held += [
            Key(name, secret=True, free=True) for name in self.stored_secrets if name != settings.PROXY_SECRET_NAME
        ]
        script = script.with_secret_urls(self.stored_secrets)
        return [*script.keys, *(key for key in held if not script.key(key.name, secret=key.secret))]

    @property
    def missing(self) -> list[str]:
        required = [key for key in self.keys if key.required]
        return [key.name for key in required if key.name not in (self.stored_secrets if key.secret else self.vars)]

    def config(self, script: Script | None = None) -> Config:
        """Decrypt this revision, for its own script or for a draft."""
        script = (script or self.script).with_secret_urls(self.stored_secrets)
        secrets = {name: secret.unseal() for name, secret in self.stored_secrets.items()}
        proxy_password = secrets.pop(settings.PROXY_SECRET_NAME, "")
        return Config(
            script,
            script.with_defaults(self.section("vars"), secret=False),
            script.with_defaults(secrets, secret=True),
            Expect(**self.section("expect")),
            Connection(**self.section("connection"), proxy_password=proxy_password),
        )


class CachedAuth(Sealed):
    holds_credentials = True

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="cached_auth")
    expires_at = models.DateTimeField(default=timezone.now)
    claimed_until = models.DateTimeField(default=timezone.now)
    # The redacted evidence of the last token request that has brought no token, for the probes that wait for it.
    request = AnyJSON(null=True)
    failed_at = models.DateTimeField(null=True)  # null while that request is under way

    @property
    def binding(self) -> str:
        return f"auth/{self.revision_id}"


class IssuedToken(Sealed):
    """Auth data that a target may still accept. It is kept only to be masked, and is never sent."""

    holds_credentials = True

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+")
    revision = models.ForeignKey(Revision, models.CASCADE, db_index=False, related_name="+")
    expires_at = models.DateTimeField()

    @property
    def binding(self) -> str:
        """The same as in the cache, from which a migration can copy it without the keys."""
        return f"auth/{self.revision_id}"

import hashlib

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone

from probes.audit.actors import Actor, Role
from probes.db.fields import AnyText
from probes.environments.models import Environment


def digest(secret: str) -> str:
    """Links and tokens are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


class User(AbstractBaseUser):
    """A removed user is only deactivated, so that nobody inherits their name in the history."""

    username = models.CharField(max_length=150, unique=True)
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)
    may_export_secrets = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    single_sign_on = models.BooleanField(default=False)
    active_environment = models.ForeignKey(Environment, models.SET_NULL, null=True, related_name="+")

    USERNAME_FIELD = "username"
    objects = BaseUserManager["User"]()

    class Meta:
        ordering = ["username"]

    def actor(self, via: str) -> Actor:
        return Actor(self.username, Role(self.role), via, self.may_export_secrets)

    @property
    def can_sign_in(self) -> bool:
        return self.is_active and (self.single_sign_on or self.has_usable_password())

    @property
    def state(self) -> str:
        if not self.is_active:
            return "removed"
        if self.can_sign_in:
            return "active"
        return "invited" if self.links.filter(expires_at__gt=timezone.now()).exists() else "needs a link"

    @property
    def rights(self) -> str:
        """In words. A page sends them back, to say what its reader saw."""
        if not self.is_active:
            return "removed"
        may = self.may_export_secrets or self.role == Role.ADMIN
        return f"{self.role}, {'may' if may else 'may not'} export secrets"


class Link(models.Model):
    """A one-time link. Without a user, it creates the first administrator."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    expires_at = models.DateTimeField()


class ApiToken(models.Model):
    owner = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = AnyText()
    public_id = models.CharField(max_length=12, unique=True)
    digest = models.CharField(max_length=64)
    # The most that it may do. Its owner's rights at the time of each request limit it further.
    role = models.CharField(max_length=10, choices=Role)
    may_export_secrets = models.BooleanField()
    # Slugs, which never change, with spaces between them. Blank stands for every environment.
    environments = models.TextField(blank=True, default="", db_default="")
    scan_only = models.BooleanField(default=False, db_default=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    @property
    def limits(self) -> str:
        """In words, or nothing if it has none."""
        slugs = ", ".join(self.environments.split())
        if self.scan_only:
            return f"only scanning {slugs}".strip()
        return f"only {slugs}" if slugs else ""

    def digest_of(self, secret: str) -> str:
        """A release that knows nothing of limits gets another digest, and so refuses a limited token."""
        return digest(f"limited {secret}" if self.limits else secret)

    @property
    def expired(self) -> bool:
        return self.expires_at <= timezone.now()

"""Whoever asks a service to do something, and what they may do."""

from dataclasses import dataclass
from enum import Enum

from django.db import models

from probes.audit.models import Entry
from probes.core.errors import Denied
from probes.db.fields import search_aid


class Role(models.TextChoices):
    """Each role can do all that the ones before it can."""

    VIEWER = "viewer", "viewer"
    ENGINEER = "engineer", "engineer"
    OPERATOR = "operator", "operator"
    ADMIN = "admin", "admin"

    @property
    def rank(self) -> int:
        return list(Role).index(self)


class Right(Enum):
    WORK = Role.ENGINEER, "Probing, validating and editing"
    WORK_ON_PROD = Role.OPERATOR, "Probing, validating and editing prod"
    OPERATE = Role.OPERATOR, "Switching, archiving, exporting and pushing"
    ADMINISTER = Role.ADMIN, "Managing users, adapters and settings"
    EXPORT_SECRETS = None, "Reading or moving secret values"

    @classmethod
    def to_work_on(cls, tier: str) -> "Right":
        return cls.WORK_ON_PROD if tier == "prod" else cls.WORK


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    via: str
    may_export_secrets: bool = False
    token: str = ""  # the public id of the API token that they act by
    environments: frozenset[str] | None = None  # the slugs that their token is limited to; None for all
    scan_only: bool = False
    token_name: str = ""

    @property
    def is_limited(self) -> bool:
        return self.scan_only or self.environments is not None

    def reaches(self, slug: str) -> bool:
        return self.environments is None or slug in self.environments

    def why_not(self, right: Right) -> str:
        """Return why this actor lacks `right`, or nothing if they have it."""
        role, doing = right.value
        if role is None:
            allowed = self.may_export_secrets or self.role is Role.ADMIN
            return "" if allowed else f"{doing} needs the permission to export secrets, which an admin can grant."
        return "" if self.role.rank >= role.rank else f"{doing} needs the {role} role; yours is {self.role}."

    def require(self, right: Right, subject: str = "") -> None:
        """Call this before a transaction begins, or the rollback takes the denial's record with it."""
        if reason := self.why_not(right):
            self.record("denied", subject, reason)
            raise Denied(reason)

    def record(self, action: str, subject: str = "", detail: str = "") -> None:
        token = f"{self.token_name} ({self.token})" if self.token_name else self.token
        texts = {"subject": subject[:200], "detail": detail, "token": token}
        aid = search_aid(texts.values())
        Entry.objects.create(actor=self.name[:200], via=self.via, action=action, search_aid=aid, **texts)


SYSTEM = Actor("(ClippyOps)", Role.ADMIN, "system")

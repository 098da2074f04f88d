"""Personal API tokens: `cops_<public id>_<secret>`, of which only a digest is kept."""

import hmac
import re
import secrets
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from clippyops.accounts.models import ApiToken, User, digest
from probes.audit import prepared
from probes.audit.actors import Actor, Right, Role
from probes.core.errors import Invalid, NotFound, Refused

LONGEST_DAYS = 365
_USE_NOTED_EVERY = timedelta(minutes=5)


def create(actor: Actor, owner: User, name: str, days: int, role: Role | None, *, secrets_too: bool) -> str:
    """Return the token. This is the only time that anyone sees it."""
    _require_owner(actor, owner)
    if not owner.is_active:
        raise Refused(f"{owner.username} has been removed.")
    if not 1 <= days <= LONGEST_DAYS:
        raise Invalid({"days": f"A token lasts 1 to {LONGEST_DAYS} days."})
    rights = owner.actor("api")
    if role and role.rank > rights.role.rank:
        raise Invalid({"role": f"A token cannot have more rights than its owner, whose role is {rights.role}."})
    # The API has nothing that needs an admin, and an admin's token could not be kept from exporting secrets.
    role = _lower(role or rights.role, Role.OPERATOR)
    secrets_too = secrets_too and not rights.why_not(Right.EXPORT_SECRETS)
    public_id = secrets.token_hex(6)
    token = f"cops_{public_id}_{secrets.token_urlsafe(32)}"
    with transaction.atomic():
        owner.tokens.create(
            name=name.strip()[:100],
            public_id=public_id,
            digest=digest(token),
            role=role,
            may_export_secrets=secrets_too,
            expires_at=timezone.now() + timedelta(days=days),
        )
        actor.record(
            "token.created",
            owner.username,
            f"{public_id}, {role}, {days} days" + (", may export secrets" if secrets_too else ""),
        )
    return token


def revoke(actor: Actor, public_id: str) -> None:
    if not (public_id.isalnum() and (token := ApiToken.objects.filter(public_id=public_id).first())):
        raise NotFound("There is no such token.")
    _require_owner(actor, token.owner)
    with transaction.atomic():
        token.delete()
        actor.record("token.revoked", token.owner.username, public_id)


@prepared.Select
def _live(public_id: str, now: datetime) -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(public_id=public_id, expires_at__gt=now, owner__is_active=True).select_related(
        "owner"
    )


def actor_for(presented: str) -> Actor | None:
    """Return the token's rights, cut down to what its owner may do now."""
    if not (parts := re.fullmatch(r"cops_([0-9a-f]{12})_[\w-]+", presented.strip())):
        return None
    now = timezone.now()
    token = next(iter(_live(parts[1], now)), None)
    if token is None or not hmac.compare_digest(token.digest, digest(parts[0])):
        return None
    if token.used_at is None or now - token.used_at > _USE_NOTED_EVERY:
        ApiToken.objects.filter(pk=token.pk).update(used_at=now)
    owner = token.owner.actor("api")
    secrets_too = token.may_export_secrets and not owner.why_not(Right.EXPORT_SECRETS)
    return Actor(owner.name, _lower(Role(token.role), owner.role), "api", secrets_too, token.public_id)


def _require_owner(actor: Actor, owner: User) -> None:
    if actor.name != owner.username:
        actor.require(Right.ADMINISTER, owner.username)


def _lower(*roles: Role) -> Role:
    return min(roles, key=lambda role: role.rank)

"""Personal API tokens: `cops_<public id>_<secret>`, of which only a digest is kept."""

import hmac
import re
import secrets
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache

from django.db import transaction
from django.utils import timezone

from clippyops.accounts.models import ApiToken, User
from probes.audit.actors import Actor, Right, Role
from probes.core.errors import Invalid, NotFound, Refused
from probes.db.questions import Question
from probes.environments.models import Environment

_LONGEST_DAYS = 365
_USE_NOTED_EVERY = timedelta(minutes=5)


def create(
    actor: Actor,
    owner: User,
    name: str,
    days: int,
    role: Role | None,
    *,
    secrets_too: bool,
    environments: Sequence[Environment] = (),
    scan_only: bool = False,
) -> str:
    """Return the token. This is the only time that anyone sees it. With no `environments`, it reaches them all."""
    _require_owner(actor, owner)
    if not owner.is_active:
        raise Refused(f"{owner.username} has been removed.")
    if not 1 <= days <= _LONGEST_DAYS:
        raise Invalid({"days": f"A token lasts 1 to {_LONGEST_DAYS} days."})
    rights = owner.actor("api")
    if role and role.rank > rights.role.rank:
        raise Invalid({"role": f"A token cannot have more rights than its owner, whose role is {rights.role}."})
    if role is Role.ADMIN:  # it could not be kept from exporting secrets
        raise Invalid({"role": "A token can be an operator at most. Nothing in the API needs an admin."})
    role = _lower(role or rights.role, Role.OPERATOR)
    if scan_only:
        _require_able_to_scan(role, environments)
    secrets_too = secrets_too and not scan_only and not rights.why_not(Right.EXPORT_SECRETS)
    public_id = secrets.token_hex(6)
    token = f"cops_{public_id}_{secrets.token_urlsafe(32)}"
    row = ApiToken(
        owner=owner,
        name=name.strip()[:100],
        public_id=public_id,
        role=role,
        may_export_secrets=secrets_too,
        environments=" ".join(sorted({environment.slug for environment in environments})),
        scan_only=scan_only,
        expires_at=timezone.now() + timedelta(days=days),
    )
    row.digest = row.digest_of(token)
    details = (public_id, role, f"{days} days", "may export secrets" if secrets_too else "", row.limits)
    with transaction.atomic():
        row.save()
        actor.record("token.created", owner.username, ", ".join(filter(None, details)))
    return token


def revoke(actor: Actor, public_id: str) -> None:
    if not (public_id.isalnum() and (token := ApiToken.objects.filter(public_id=public_id).first())):
        raise NotFound("There is no such token.")
    _require_owner(actor, token.owner)
    with transaction.atomic():
        token.delete()
        actor.record("token.revoked", token.owner.username, public_id)


@lru_cache(32)
def _named(public_id: str) -> Question[ApiToken]:
    return Question(ApiToken.objects.filter(public_id=public_id).select_related("owner").order_by())


def actor_for(presented: str) -> Actor | None:
    """Return the token's rights, cut down to what its owner may do now."""
    if not (parts := re.fullmatch(r"cops_([0-9a-f]{12})_[\w-]+", presented.strip())):
        return None
    now = timezone.now()
    token = _named(parts[1]).answer()
    if token is None or token.expired or not token.owner.is_active:
        return None
    if not hmac.compare_digest(token.digest, token.digest_of(parts[0])):
        return None
    if token.used_at is None or now - token.used_at > _USE_NOTED_EVERY:
        ApiToken.objects.filter(pk=token.pk).update(used_at=now)
    owner = token.owner.actor("api")
    secrets_too = token.may_export_secrets and not owner.why_not(Right.EXPORT_SECRETS)
    # A conversation belongs to a name, so a name of its own keeps a scanner out of its owner's other conversations.
    name = f"{owner.name} (token {token.public_id})" if token.scan_only else owner.name
    role, environments = _lower(Role(token.role), owner.role), frozenset(token.environments.split()) or None
    return Actor(name, role, "api", secrets_too, token.public_id, environments, token.scan_only, token.name)


def _require_able_to_scan(role: Role, environments: Sequence[Environment]) -> None:
    if role is Role.VIEWER:
        raise Invalid({"role": "A viewer's token cannot scan. That needs the engineer role."})
    for environment in environments:
        needed, _ = Right.to_work_on(environment.tier).value
        if needed and role.rank < needed.rank:
            raise Invalid({"role": f"Scanning {environment.slug} needs the {needed} role."})


def _require_owner(actor: Actor, owner: User) -> None:
    if actor.name != owner.username:
        actor.require(Right.ADMINISTER, owner.username)


def _lower(*roles: Role) -> Role:
    return min(roles, key=lambda role: role.rank)

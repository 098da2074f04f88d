"""One-time links: for the first administrator, for an invitation, and for recovery."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from clippyops.accounts import users
from clippyops.accounts.models import Link, User, digest
from probes.audit.actors import SYSTEM, Actor, Right, Role
from probes.core.errors import NotFound, Refused

HOURS = 72


def for_first_admin() -> str | None:
    """Return the path of a new link, while there is no user."""
    return None if User.objects.exists() else _make(None)


def for_user(actor: Actor, user: User) -> str:
    actor.require(Right.ADMINISTER, user.username)
    if not user.is_active:
        raise Refused(f"{user.username} has been removed. Bring them back first.")
    if user.single_sign_on:
        raise Refused(f"{user.username} signs in through single sign-on, and a link would bypass it.")
    with transaction.atomic():
        user.links.all().delete()
        actor.record("user.link_made", user.username)
        return _make(user)


def find(secret: str) -> Link:
    link = Link.objects.select_related("user").filter(digest=digest(secret), expires_at__gt=timezone.now()).first()
    if link is None or (not link.user.is_active if link.user else User.objects.exists()):
        raise _spent()
    return link


@transaction.atomic
def redeem(link: Link, username: str, password: str) -> User:
    # Every link to the same account goes, so that of two people racing, one finds theirs gone.
    same_account = Link.objects.filter(user=link.user)
    if link not in same_account.select_for_update().order_by("pk"):
        raise _spent()
    same_account.delete()
    user = link.user or users.add(SYSTEM, username, Role.ADMIN)
    user.actor("page").record("user.link_used", user.username)
    if password:
        users.set_password(user, password)
    return user


def _make(user: User | None) -> str:
    secret = secrets.token_urlsafe(32)
    Link.objects.create(digest=digest(secret), user=user, expires_at=timezone.now() + timedelta(hours=HOURS))
    return f"/link/{secret}/"


def _spent() -> NotFound:
    return NotFound("This link has been used, or has expired. An admin can make another: `clippyops user link NAME`.")

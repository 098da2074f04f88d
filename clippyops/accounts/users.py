"""Adding, changing and removing users."""

import re
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.utils import timezone

from clippyops.accounts.models import User
from probes.audit.actors import Actor, Right, Role
from probes.audit.models import Entry
from probes.core.errors import Conflict, Invalid, NotFound, Refused
from probes.environments.models import Environment

NAME = r"\w[\w.@+-]{0,149}"
_GUESSES, _GUESSES_WITHIN = 5, timedelta(minutes=5)


def find(name: str) -> User:
    name = name.strip().lower()
    if re.fullmatch(NAME, name) and (user := User.objects.filter(username=name).first()):
        return user
    raise NotFound(f"There is no user {name[:60]!r}.")


def add(actor: Actor, name: str, role: Role) -> User:
    actor.require(Right.ADMINISTER, name)
    if not re.fullmatch(NAME, name := User.normalize_username(name).strip().lower()):
        raise Invalid({"username": "Use letters, digits and . @ + - _, without spaces."})
    user = User(username=name, role=role)
    user.set_unusable_password()
    try:
        with transaction.atomic():
            user.save()
            actor.record("user.added", name, role)
    except IntegrityError:
        raise Invalid({"username": f"There is a user {name} already, perhaps a removed one."}) from None
    return user


def change(
    actor: Actor, user: User, *, role: Role, may_export_secrets: bool, active: bool, seen: str | None = None
) -> bool:
    """Return whether anything changed. `seen` is the user's `rights` as the actor last saw them."""
    actor.require(Right.ADMINISTER, user.username)
    with transaction.atomic():
        last_admin = is_last_admin(user)
        stored = User.objects.select_for_update().get(pk=user.pk)
        wanted = User(role=role, may_export_secrets=may_export_secrets, is_active=active)
        if wanted.rights == stored.rights:
            user.refresh_from_db()
            return False
        if seen not in (None, stored.rights):
            raise Conflict(
                f"{user.username} was changed in the meantime (then: {seen}; now: {stored.rights}). "
                "Nothing was saved. Make your change again if you still want it."
            )
        if last_admin and not (active and role is Role.ADMIN):
            raise Refused(
                f"{user.username} is the last admin. Make someone else an admin first; "
                "an invitation counts once it is accepted."
            )
        user.role, user.may_export_secrets, user.is_active = role, may_export_secrets, active
        if not active:  # nothing of theirs should work again if they are brought back
            user.set_unusable_password()
            user.tokens.all().delete()
            user.links.all().delete()
        user.save(update_fields=["role", "may_export_secrets", "is_active", *([] if active else ["password"])])
        if active:
            actor.record("user.changed", user.username, f"{user.rights} (was {stored.rights})")
        else:
            actor.record("user.removed", user.username, f"was {stored.rights}")
    return True


def is_last_admin(user: User) -> bool:
    """Call this in a transaction: it locks the admins, so that two cannot remove each other at once."""
    admins = list(User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True))
    return user in admins and not any(admin.can_sign_in for admin in admins if admin != user)


def check_password(user: User, password: str) -> bool:
    """For a signed-in user who must prove it again. A stolen session gets no more guesses than a stranger."""
    recent = Entry.objects.filter(
        action="sign_in_failed", at__gte=timezone.now() - _GUESSES_WITHIN, subject=user.username
    )
    if recent.count() >= _GUESSES:
        raise Refused("There were too many wrong passwords. Try again in a few minutes.")
    if not (right := user.check_password(password)):
        user.actor("page").record("sign_in_failed", user.username, "while changing the password")
    return right


@transaction.atomic
def set_password(user: User, password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])
    user.links.all().delete()  # whoever holds one could set another
    user.actor("page").record("user.password_set", user.username)


def activate(user: User, environment: Environment) -> None:
    """A preference of the user's own, so it needs no right and leaves no audit row."""
    user.active_environment = environment
    user.save(update_fields=["active_environment"])

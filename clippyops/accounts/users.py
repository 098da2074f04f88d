"""Adding, changing and removing users."""

import re
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.utils import timezone

from clippyops.accounts.models import User
from probes.audit.actors import Actor, Right, Role
from probes.audit.models import Entry
from probes.core.errors import Invalid, NotFound, Refused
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


def change(actor: Actor, user: User, *, role: Role, may_export_secrets: bool, active: bool) -> None:
    actor.require(Right.ADMINISTER, user.username)
    with transaction.atomic():
        # Locked, so that two admins cannot remove each other at once.
        admins = list(User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True))
        if admins == [user] and not (active and role is Role.ADMIN):
            raise Refused(f"{user.username} is the last admin. Make someone else an admin first.")
        user.role, user.may_export_secrets, user.is_active = role, may_export_secrets, active
        if not active:  # nothing of theirs should work again if they are brought back
            user.set_unusable_password()
            user.tokens.all().delete()
            user.links.all().delete()
        user.save(update_fields=["role", "may_export_secrets", "is_active", *([] if active else ["password"])])
        detail = f"{role}, {'may' if may_export_secrets else 'may not'} export secrets"
        actor.record("user.changed" if active else "user.removed", user.username, detail if active else "")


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
    user.actor("page").record("user.password_set", user.username)


def activate(user: User, environment: Environment) -> None:
    """A preference of the user's own, so it needs no right and leaves no audit row."""
    user.active_environment = environment
    user.save(update_fields=["active_environment"])

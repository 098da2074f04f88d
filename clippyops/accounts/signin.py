"""Signing in with a password, with no sign-up and no mail, and the audit rows for signing in and out."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest

from clippyops.accounts import users
from clippyops.accounts.models import User
from probes.audit.actors import Actor, Role
from probes.core.errors import NotFound

STRANGER = Actor("(stranger)", Role.VIEWER, "page")


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *_: Any, **__: Any) -> None:
        """Signing in and out needs no announcement."""


@receiver(user_logged_in)
def signed_in(user: User, **_: Any) -> None:
    user.actor("page").record("signed_in", user.username, "single sign-on" if user.single_sign_on else "")


@receiver(user_logged_out)
def signed_out(user: User | None, **_: Any) -> None:
    if user:
        user.actor("page").record("signed_out", user.username)


@receiver(user_login_failed)
def sign_in_failed(credentials: dict[str, str], **_: Any) -> None:
    try:
        name = users.find(credentials.get("username", "")).username
    except NotFound:  # what was typed may be a password in the wrong field
        name = "(no such user)"
    STRANGER.record("sign_in_failed", name)

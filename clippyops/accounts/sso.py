"""Single sign-on through OpenID Connect. A person is their provider's `sub`, never their mail address."""

import re
from typing import Any

from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest

from clippyops.accounts import users
from clippyops.accounts.models import User
from clippyops.accounts.trail import STRANGER
from probes.audit.actors import SYSTEM, Role
from probes.core.errors import Denied


def role_for(groups: Any) -> Role | None:
    """Return the highest role that any of `groups` maps to. Keycloak writes a group as a path, /name."""
    names = [groups] if isinstance(groups, str) else groups if isinstance(groups, list) else []
    mapped = [settings.OIDC_ROLES.get(str(name).removeprefix("/")) for name in names]
    return max((Role(role) for role in mapped if role), key=lambda role: role.rank, default=None)


class SocialAccountAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        data = sociallogin.account.extra_data
        claims = data.get("id_token", {}) | data.get("userinfo", {})
        wanted = str(claims.get("preferred_username") or claims.get("email") or claims.get("sub"))
        user: User | None = sociallogin.user if sociallogin.is_existing else None
        role = role_for(_claim(claims, settings.OIDC_GROUPS_CLAIM))
        if sociallogin.state.get("process") == "connect":
            raise _turned_away(wanted, "Accounts are never linked. Sign out, then sign in with single sign-on.")
        if user and not user.is_active:
            raise _turned_away(user.username, "This account has been removed from ClippyOps.")
        if role is None:
            if user:
                _shut_out(user)
            raise _turned_away(wanted, "None of your groups has a role in ClippyOps. Ask to be added to one.")
        with transaction.atomic():
            user = user or users.add(SYSTEM, _free_name(wanted), role)
            if user.role != role:
                SYSTEM.record("user.changed", user.username, f"{role}, by their groups")
            user.role, user.single_sign_on = role, True
            user.save(update_fields=["role", "single_sign_on"])
            if not sociallogin.is_existing:
                sociallogin.user, sociallogin.email_addresses = user, []
                sociallogin.save(request, connect=True)

    def on_authentication_error(self, request: HttpRequest, provider: Any, error: Any = None, **_: Any) -> None:
        reason = "was cancelled" if error == "cancelled" else "failed, or took too long"
        raise _turned_away(
            "", f"Single sign-on {reason}. Try again; if it recurs, check the CLIPPYOPS_OIDC_* settings."
        )


def _claim(claims: Any, name: str) -> Any:
    """A name such as `realm_access.roles` is a path, unless a claim has that very name."""
    if name in claims:
        return claims[name]
    for part in name.split("."):
        claims = claims.get(part) if isinstance(claims, dict) else None
    return claims


def _free_name(wanted: str) -> str:
    stem = re.sub(r"[^\w.@+-]|^\W", "_", User.normalize_username(wanted).lower())[:140]
    taken = set(User.objects.filter(username__startswith=stem).values_list("username", flat=True))
    return next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)


@transaction.atomic
def _shut_out(user: User) -> None:
    """Their groups are gone, so their tokens go, and a new password hash ends their sessions."""
    user.role, user.may_export_secrets = Role.VIEWER, False
    user.set_unusable_password()
    user.save(update_fields=["role", "may_export_secrets", "password"])
    user.tokens.all().delete()
    SYSTEM.record("user.changed", user.username, "no group has a role any more; tokens revoked")


def _turned_away(name: str, reason: str) -> Denied:
    STRANGER.record("denied", name, reason)
    return Denied(reason)

"""Single sign-on through OpenID Connect. A person is their issuer and their `sub`, never their mail address."""

import logging
import re
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote_plus

from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest

from clippyops.accounts import users
from clippyops.accounts.models import User, digest
from clippyops.accounts.signin import STRANGER
from probes.audit.actors import SYSTEM, Role
from probes.core.errors import Denied, Unavailable

log = logging.getLogger(__name__)

_CLIENT_REFUSED = ("invalid_client", "unauthorized_client")
_DISCOVERY_PATH = "/.well-known/openid-configuration"
_NEEDED_IN_DISCOVERY = ("issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")


@dataclass(frozen=True)
class Claims:
    """What the provider said of a person, in the ID token and at its userinfo endpoint."""

    id_token: dict[str, Any]
    userinfo: dict[str, Any]

    @classmethod
    def of(cls, account: Any) -> Self:
        """`account` is allauth's `SocialAccount`."""
        return cls(account.extra_data.get("id_token") or {}, account.extra_data.get("userinfo") or {})

    def get(self, name: str) -> Any:
        found = _claim_at(self.userinfo, name)
        return _claim_at(self.id_token, name) if found is None else found

    @property
    def issuer(self) -> str:
        """Without the scope `openid` there is no ID token to name it."""
        return str(self.id_token.get("iss") or settings.OIDC_ISSUER).rstrip("/")

    @property
    def subject(self) -> str:
        return str(self.get("sub"))

    @property
    def about_one_person(self) -> bool:
        return not self.id_token or str(self.id_token.get("sub")) == self.subject

    @property
    def name(self) -> str:
        return str(self.get("preferred_username") or self.get("email") or self.subject)

    @property
    def groups(self) -> list[Any] | str | None:
        """None where the provider did not say, which is not the same as having no groups."""
        groups = self.get(settings.OIDC_GROUPS_CLAIM)
        return groups if isinstance(groups, list | str) else None

    @property
    def why_no_groups(self) -> str:
        claim = settings.OIDC_GROUPS_CLAIM
        if self.get(claim) is not None:
            return f"The provider's claim {claim} is not a list of names. Check CLIPPYOPS_OIDC_GROUPS_CLAIM."
        if self.get("hasgroups") or self.get(f"_claim_names.{claim}"):
            advice = (
                "It leaves the claim out for someone who is in too many groups (above 200 in Entra ID): "
                "have it send only the groups that are assigned to the application."
            )
        elif claim.startswith(("realm_access", "resource_access")):
            advice = "Keycloak keeps roles out of the ID token by default: turn on “Add to ID token” in their mapper."
        else:
            advice = (
                "Either you are in no group, or the provider is not set up to send them: "
                "an admin can check CLIPPYOPS_OIDC_GROUPS_CLAIM and CLIPPYOPS_OIDC_SCOPES."
            )
        return f"The provider sent no claim {claim}, so your role is not known. {advice}"


def _claim_at(claims: Any, name: str) -> Any:
    """A name such as `realm_access.roles` is a path, unless a claim has that very name."""
    if name in claims:
        return claims[name]
    for part in name.split("."):
        claims = claims.get(part) if isinstance(claims, dict) else None
    return claims


def _role_for(groups: Any) -> Role | None:
    """Return the highest role that any of `groups` maps to. Keycloak writes a group as a path, /name."""
    names = [groups] if isinstance(groups, str) else groups if isinstance(groups, list) else []
    mapped = [settings.OIDC_ROLES.get(str(name).removeprefix("/")) for name in names]
    return max((Role(role) for role in mapped if role), key=lambda role: role.rank, default=None)


class SocialAccountAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: Any) -> Any:
        """The last hook before allauth looks the account up, which it would do by userinfo's `sub` alone."""
        claims = Claims.of(sociallogin.account)
        if not claims.about_one_person:
            log.error("Single sign-on failed: the ID token and the userinfo endpoint give different values of sub.")
            raise _turned_away("", "The provider's ID token and its user information are about different people.")
        sociallogin.account.uid = digest(f"{claims.issuer} {claims.subject}")
        _bind_to_issuer(sociallogin.account, claims)
        return super().populate_user(request, sociallogin, data)

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        claims = Claims.of(sociallogin.account)
        user: User | None = sociallogin.user if sociallogin.is_existing else None
        name = user.username if user else claims.name
        if sociallogin.state.get("process") == "connect":
            raise _turned_away(name, "Accounts are never linked. Sign out, then sign in with single sign-on.")
        if user and not user.is_active:
            raise _turned_away(name, "This account has been removed from ClippyOps.")
        if not settings.OIDC_ROLES:
            raise _turned_away(name, "No group has a role in ClippyOps yet. An admin must set CLIPPYOPS_OIDC_ROLES.")
        if claims.groups is None:
            raise _turned_away(name, claims.why_no_groups)
        if (role := _role_for(claims.groups)) is None:
            if user:
                _shut_out(user)
            raise _turned_away(name, "None of your groups has a role in ClippyOps. Ask to be added to one.")
        if user:
            _follow_groups(request, user, role)
            return
        with transaction.atomic():
            sociallogin.user, sociallogin.email_addresses = users.add(SYSTEM, _free_name(name), role), []
            sociallogin.user.single_sign_on = True
            sociallogin.save(request, connect=True)

    def on_authentication_error(self, request: HttpRequest, provider: Any, error: Any = None, **details: Any) -> None:
        said = _what_went_wrong(request, details.get("exception"))
        log.error("Single sign-on failed: %r", _without_secret(said, provider.app.secret)[:1000])
        if error == "cancelled":
            reason = "Single sign-on was cancelled, or the provider did not let you in."
        elif any(code in said for code in _CLIENT_REFUSED):
            reason = (
                "The provider refused ClippyOps itself. "
                "An admin must check CLIPPYOPS_OIDC_CLIENT_ID and CLIPPYOPS_OIDC_CLIENT_SECRET."
            )
        else:
            reason = "Single sign-on failed, or took too long. Try again; if it recurs, the server's log says why."
        raise _turned_away("", reason)


def _bind_to_issuer(account: Any, claims: Claims) -> None:
    """An account that is stored under its bare `sub` belongs to the issuer in its last ID token."""
    for stored in SocialAccount.objects.filter(provider=account.provider, uid=claims.subject):
        last = Claims.of(stored)
        if last.subject == claims.subject and (last.issuer == claims.issuer or not last.id_token):
            stored.uid = account.uid
            stored.save(update_fields=["uid"])


def _what_went_wrong(request: HttpRequest, exception: Exception | None) -> str:
    if exception:
        return f"{exception}: {exception.__cause__}" if exception.__cause__ else str(exception)
    if "error" in request.GET:
        return f"{request.GET['error']}: {request.GET.get('error_description', '')}"
    return "The browser came back without a sign-in under way: it took too long, or its cookie is missing."


def _without_secret(text: str, secret: str) -> str:
    """A provider's refusal may quote the request."""
    return text.replace(secret, "***").replace(quote_plus(secret), "***") if secret else text


def _free_name(wanted: str) -> str:
    stem = re.sub(r"[^\w.@+-]|^\W", "_", User.normalize_username(wanted).lower())[:140]
    taken = set(User.objects.filter(username__startswith=stem).values_list("username", flat=True))
    return next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)


@transaction.atomic
def _follow_groups(request: HttpRequest, user: User, role: Role) -> None:
    if user.role == role:
        return
    if users.is_last_admin(user):
        SYSTEM.record("user.kept_admin", user.username, f"their groups give {role}, but they are the last admin")
        messages.warning(request, f"Your groups give you the role {role}. You stay an admin until there is another.")
        return
    SYSTEM.record("user.changed", user.username, f"{role}, by their groups (was {user.role})")
    user.role = role
    user.save(update_fields=["role"])


@transaction.atomic
def _shut_out(user: User) -> None:
    """Their groups are gone, so their tokens go, and a new password hash ends their sessions."""
    before = user.rights
    user.role, user.may_export_secrets = Role.ADMIN if users.is_last_admin(user) else Role.VIEWER, False
    user.set_unusable_password()
    user.save(update_fields=["role", "may_export_secrets", "password"])
    user.tokens.all().delete()
    detail = f"{user.role}, with no tokens, since none of their groups has a role (was {before})"
    SYSTEM.record("user.changed", user.username, detail)


def _turned_away(name: str, reason: str) -> Denied:
    STRANGER.record("denied", name, reason)
    return Denied(reason)


# The provider's discovery document, which allauth takes on trust.


def check_discovery() -> None:
    """allauth holds the ID token to the issuer that this document names, and this holds that to the setting."""
    names_document = "/.well-known/" in settings.OIDC_ISSUER  # as allauth decides it
    address = settings.OIDC_ISSUER if names_document else settings.OIDC_ISSUER + _DISCOVERY_PATH
    with get_adapter().get_requests_session() as session:
        response = session.get(address)
    response.raise_for_status()
    try:
        document = response.json()
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise _unusable_discovery(address, "is not a JSON object. Check CLIPPYOPS_OIDC_ISSUER.")
    if missing := [
        name for name in _NEEDED_IN_DISCOVERY if not (document.get(name) and isinstance(document[name], str))
    ]:
        raise _unusable_discovery(address, f"lacks {', '.join(missing)}. Check CLIPPYOPS_OIDC_ISSUER.")
    if not names_document and document["issuer"].rstrip("/") != settings.OIDC_ISSUER:
        raise _unusable_discovery(
            address,
            f"names another issuer, {document['issuer'][:200]}. Set CLIPPYOPS_OIDC_ISSUER to that or, "
            f"if the provider has two addresses, to the document's own, which ends in {_DISCOVERY_PATH}.",
        )


def _unusable_discovery(address: str, problem: str) -> Unavailable:
    log.error("The discovery document at %s %s", address, problem)
    return Unavailable(f"The single sign-on provider's discovery document {problem}")

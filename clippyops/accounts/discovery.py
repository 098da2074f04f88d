"""Checking the single sign-on provider's discovery document, which allauth takes on trust."""

import logging

from allauth.socialaccount.adapter import get_adapter
from django.conf import settings

from probes.core.errors import Unavailable

log = logging.getLogger(__name__)
_PATH = "/.well-known/openid-configuration"
_NEEDED = ("issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")


def check() -> None:
    """allauth holds the ID token to the issuer that this document names, and this holds that to the setting."""
    names_document = "/.well-known/" in settings.OIDC_ISSUER  # as allauth decides it
    address = settings.OIDC_ISSUER if names_document else settings.OIDC_ISSUER + _PATH
    with get_adapter().get_requests_session() as session:
        response = session.get(address)
    response.raise_for_status()
    try:
        document = response.json()
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise _unusable(address, "is not a JSON object. Check CLIPPYOPS_OIDC_ISSUER.")
    if missing := [name for name in _NEEDED if not (document.get(name) and isinstance(document[name], str))]:
        raise _unusable(address, f"lacks {', '.join(missing)}. Check CLIPPYOPS_OIDC_ISSUER.")
    if not names_document and document["issuer"].rstrip("/") != settings.OIDC_ISSUER:
        raise _unusable(
            address,
            f"names another issuer, {document['issuer'][:200]}. Set CLIPPYOPS_OIDC_ISSUER to that or, "
            f"if the provider has two addresses, to the document's own, which ends in {_PATH}.",
        )


def _unusable(address: str, problem: str) -> Unavailable:
    log.error("The discovery document at %s %s", address, problem)
    return Unavailable(f"The single sign-on provider's discovery document {problem}")

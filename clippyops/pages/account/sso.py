"""allauth's two OpenID Connect views, with a message for a provider that cannot be reached or understood."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clippyops.accounts import sso
from probes.core.errors import NotFound, Unavailable

log = logging.getLogger(__name__)


@login_not_required
def step(request: HttpRequest, provider_id: str, view: Callable[..., HttpResponse]) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up.")
    if request.method == "GET" and request.path.endswith("/login/"):
        return redirect("account_login")
    try:
        sso.check_discovery()
        return view(request, provider_id)
    except OSError as error:  # what requests raises
        log.error("The single sign-on provider cannot be used: %s", error)
        raise Unavailable("The single sign-on provider cannot be reached. Check CLIPPYOPS_OIDC_ISSUER.") from None
    except (KeyError, TypeError, ValueError):  # what allauth raises when an answer lacks a field, such as `sub`
        log.exception("The single sign-on provider's answer cannot be read.")
        raise Unavailable("The single sign-on provider's answer cannot be read. The server's log says why.") from None

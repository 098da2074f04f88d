"""What every page shares: who is asking, the header, and rendering."""

from typing import Any, cast

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from clippyops.accounts.models import User
from probes.audit.actors import Actor
from probes.environments import lookup
from probes.environments.models import Environment


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)  # LoginRequiredMiddleware has seen to it


def actor_of(request: HttpRequest) -> Actor:
    return user_of(request).actor("page")


def active_of(request: HttpRequest, environments: list[Environment] | None = None) -> Environment | None:
    """Return the one that the user chose among `environments`, by default those in use, or else the first."""
    chosen = user_of(request).active_environment_id
    if environments is None:
        return lookup.chosen_or_first(chosen)
    return min(environments, key=lambda environment: environment.pk != chosen, default=None)


def context(request: HttpRequest) -> dict[str, Any]:
    if not request.user.is_authenticated:
        return {"single_sign_on": bool(settings.OIDC_ISSUER)}
    return {"actor": actor_of(request), "active": active_of(request)}


def page(request: HttpRequest, template: str, values: dict[str, Any], status: int = 200) -> HttpResponse:
    if (shown := values.get("environment")) and not shown.archived:  # or the header's links would lead to another
        values = values | {"active": shown}
    text = render_to_string(f"{template}.html", values, request)
    return HttpResponse(text.encode("utf-8", "backslashreplace"), status=status)  # half a surrogate pair


def submitted(request: HttpRequest) -> Any:
    """Return the data to bind a form to: None on a GET."""
    return request.POST if request.method == "POST" else None

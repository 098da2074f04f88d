"""Validate and Test credentials, on an environment's page."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.http import require_POST

from clippyops.pages.environments.saving import base_of
from clippyops.pages.parts.frame import actor_of
from clippyops.pages.probes.probe import respond
from probes.audit.actors import Actor
from probes.core.errors import Conflict
from probes.environments import lookup
from probes.environments.models import Environment
from probes.runs.probes.start import Options, Run


@require_POST
def check(request: HttpRequest, slug: str, start: Callable[[Actor, Environment, Options], Run]) -> HttpResponseBase:
    environment = lookup.environment(slug)
    require_shown_revision(request, environment)
    options = Options(confirmed="confirmed" in request.POST)
    return respond(request, start(actor_of(request), environment, options))


def require_shown_revision(request: HttpRequest, environment: Environment) -> None:
    """A page names the revision that it shows, since the result appears beside those values."""
    current = environment.revision
    if "base" in request.POST and (shown := base_of(request)) != current.number:
        raise Conflict(
            f"Nothing was tested: this page shows revision {shown}, and {current.author} has since saved "
            f"revision {current.number}. Reload the page to see it, then try again."
        )

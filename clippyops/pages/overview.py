"""The overview, and the header's choice of active environment."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import Resolver404, resolve
from django.views.decorators.http import require_POST, require_safe

from clippyops.accounts import users
from clippyops.pages import charts
from clippyops.pages.frame import active_of, page, user_of
from probes.environments import lookup
from probes.environments.models import Environment
from probes.exports.models import Export
from probes.runs import standing
from probes.runs.models import Probe

_SPARKLINE_PROBES = 30


@dataclass(frozen=True)
class Card:
    environment: Environment
    standing: standing.Standing
    last: Probe | None
    sparkline: charts.Sparkline | None
    export: Export | None

    @property
    def changed_since_export(self) -> bool:
        return self.export is not None and self.export.validation.revision_id != self.environment.revision.pk


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    cards = [_card(environment) for environment in lookup.in_use().prefetch_related("current__secrets")]
    return page(request, "overview", {"cards": cards, "archived": lookup.environments().filter(archived=True)})


def _card(environment: Environment) -> Card:
    probes = Probe.objects.filter(environment=environment).order_by("-id")
    times = probes.filter(outcome="ok").values_list("first_token_ms", flat=True)[:_SPARKLINE_PROBES]
    return Card(
        environment,
        standing.of(environment),
        probes.defer("prompt", "reply").first(),
        charts.sparkline([time for time in times if time is not None][::-1]),
        environment.exports.select_related("validation__revision").first(),
    )


@require_POST
def activate(request: HttpRequest) -> HttpResponse:
    """Stay on the same kind of page, in the new environment."""
    environment = lookup.environment(request.POST.get("environment", ""))
    users.activate(user_of(request), environment)
    try:
        here = resolve(request.POST.get("here", ""))
    except Resolver404:
        return redirect("overview")
    if "slug" in here.kwargs:
        return redirect(here.view_name if len(here.kwargs) == 1 else "environment", environment.slug)
    return redirect(request.POST["here"])


@require_safe
def to_active(request: HttpRequest, view: str) -> HttpResponse:
    active = active_of(request, list(lookup.in_use()))
    return redirect(view, active.slug) if active else redirect("overview")

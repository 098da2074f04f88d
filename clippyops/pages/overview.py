"""The overview, and the header's choice of active environment."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import Resolver404, resolve
from django.views.decorators.http import require_POST, require_safe

from clippyops.accounts import users
from clippyops.pages import charts
from clippyops.pages.frame import active_of, page, user_of
from probes.environments import lookup
from probes.environments.models import Environment
from probes.runs import standing
from probes.runs.models import Probe

_SPARKLINE_PROBES = 30


@dataclass(frozen=True)
class Card:
    environment: Environment
    standing: standing.Standing
    last: Probe | None
    sparkline: charts.Sparkline | None
    exported_at: datetime | None
    changed_since_export: bool


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    cards = [_card(environment) for environment in lookup.in_use().prefetch_related("current__secrets")]
    return page(request, "overview", {"cards": cards, "archived": lookup.environments().filter(archived=True)})


def _card(environment: Environment) -> Card:
    recent = Probe.objects.filter(environment=environment).only("outcome", "cause", "started_at", "first_token_ms")
    probes = list(recent.order_by("-id")[:_SPARKLINE_PROBES])
    times = [it.first_token_ms for it in reversed(probes) if it.outcome == "ok" and it.first_token_ms is not None]
    export = environment.exports.annotate(revision=F("validation__revision")).values("at", "revision").first()
    changed = export is not None and export["revision"] != environment.current_id
    last = probes[0] if probes else None
    return Card(
        environment, standing.of(environment), last, charts.sparkline(times), export["at"] if export else None, changed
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
    active = active_of(request, list(lookup.by_name()))
    return redirect(view, active.slug) if active else redirect("overview")

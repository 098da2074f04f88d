"""The overview, and the header's choice of active environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import Resolver404, resolve
from django.views.decorators.http import require_POST, require_safe

from clippyops.accounts import users
from clippyops.pages.parts import charts
from clippyops.pages.parts.frame import active_of, page, user_of
from probes.audit import paging
from probes.core.diagnosis.catalogue import Step
from probes.environments import lookup
from probes.environments.models import Environment
from probes.exports.models import Export, PlatformLink
from probes.runs import health, status
from probes.scans import summary

_SPARKLINE_PROBES = 30
_PROBE_COLUMNS = ("id", "revision", "kind", "outcome", "cause", "started_at", "first_token_ms")
_PAGES_OF_A_PROBE = ("result", "conversation", "again")  # each belongs to one environment, which its path does not name


@dataclass(frozen=True)
class Card:
    environment: Environment
    standing: status.StatusReport
    recent: Sequence[Mapping[str, Any]]  # real probes, newest first
    exported_at: datetime | None = None
    exported_revision_id: int | None = None
    push_unanswered: bool = False
    draft_only: bool = False  # the platform holds its adapter as a draft, which no scan can use
    scan: summary.Summary | None = None

    @property
    def last(self) -> Mapping[str, Any] | None:
        """A probe of an earlier revision says nothing about this one."""
        return next((probe for probe in self.recent if probe["revision"] == self.environment.current_id), None)

    @property
    def replied_on_cached_token(self) -> bool:
        """A reply that came after a failure to get a token, and did not end its incident, had no fresh one."""
        last, found = self.last, self.standing.health
        if not (last and found and last["outcome"] == "ok"):
            return False
        return any(
            Step.TOKEN in incident.awaited and incident.last_at <= last["started_at"] for incident in found.incidents
        )

    @property
    def sparkline(self) -> charts.Sparkline | None:
        times = [probe["first_token_ms"] for probe in reversed(self.recent) if probe["outcome"] == "ok"]
        return charts.sparkline([time for time in times if time is not None])

    @property
    def changed_since_export(self) -> bool:
        return self.exported_revision_id not in (None, self.environment.current_id)


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    environments = list(lookup.environments().prefetch_related("current__secrets"))
    in_use = [environment for environment in environments if not environment.archived]
    newest = paging.newest(Export.objects.all(), per="environment")
    exports = {
        number: (at, revision)
        for number, at, revision in newest.values_list("environment", "at", "validation__revision")
    }
    unanswered = set(PlatformLink.objects.exclude(unanswered_revision=None).values_list("environment", flat=True))
    drafts = set(PlatformLink.objects.filter(status="DRAFT").values_list("environment", flat=True))
    scans = summary.latest_of_each()
    cards = []
    for environment, found in zip(in_use, status.of_each(in_use), strict=True):
        recent = list(health.real_probes(environment).values(*_PROBE_COLUMNS)[:_SPARKLINE_PROBES])
        exported_at, exported_revision = exports.get(environment.pk, (None, None))
        cards.append(
            Card(
                environment,
                found,
                recent,
                exported_at,
                exported_revision,
                push_unanswered=environment.pk in unanswered,
                draft_only=environment.pk in drafts,
                scan=scans.get(environment.pk),
            )
        )
    return page(
        request,
        "overview",
        {"cards": cards, "archived": [environment for environment in environments if environment.archived]},
    )


@require_POST
def activate(request: HttpRequest) -> HttpResponse:
    """Stay on the same kind of page, in the new environment."""
    environment = lookup.environment(request.POST.get("environment", ""))
    users.activate(user_of(request), environment)
    try:
        here = resolve(request.POST.get("here", "").partition("?")[0])
    except Resolver404:
        return redirect("overview")
    if here.url_name in _PAGES_OF_A_PROBE:
        return redirect("probe", environment.slug)
    if "slug" in here.kwargs:
        return redirect(here.view_name if len(here.kwargs) == 1 else "environment", environment.slug)
    return redirect(request.POST["here"])


@require_safe
def to_active(request: HttpRequest, view: str) -> HttpResponse:
    active = active_of(request, list(lookup.by_name()))
    return redirect(view, active.slug) if active else redirect("overview")

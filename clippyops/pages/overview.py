"""The overview, and the header's choice of active environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import Resolver404, resolve, reverse
from django.utils.html import format_html_join
from django.views.decorators.http import require_POST, require_safe

from clippyops.accounts import users
from clippyops.pages.parts.frame import active_of, page, user_of
from probes.environments import lookup
from probes.environments.models import Tier
from probes.status import Status, listing, statuses
from probes.watch import schedules
from probes.watch.models import Schedule

_PAGE = 9  # cards
_COLUMNS = len(Tier)
_SEARCH_CHARACTERS = 200
_PAGES_OF_A_PROBE = ("result", "conversation", "again")  # each belongs to one environment, which its path does not name


@dataclass(frozen=True)
class Card:
    status: Status
    schedule: Schedule | None


@dataclass(frozen=True)
class Group:
    """An application's cards on one page."""

    name: str
    cards: Sequence[Card]

    @property
    def columns(self) -> int:
        return min(len(self.cards), _COLUMNS)

    @property
    def slug(self) -> str:
        return self.cards[0].status.environment.slug


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    search = request.GET.get("q", "").strip()[:_SEARCH_CHARACTERS]
    everything = listing.entries()
    matching = [entry for entry in everything if entry.matches(search)]
    pages = listing.pages([entry for entry in matching if not entry.archived], _PAGE)
    number = Paginator(pages, 1).get_page(request.GET.get("page")).number
    shown = pages[number - 1]
    broken = [entry for entry in everything if entry.broken]
    total = sum(not entry.archived for entry in everything)
    groups = _groups(shown)
    is_whole = bool(groups) and len(pages) == 1 and not search
    values = {
        "groups": groups,
        "is_whole": is_whole,
        "is_unused": is_whole and not any(card.status.works.last_probe for group in groups for card in group.cards),
        "search": search,
        "searchable": search or total > _COLUMNS,
        "number": number,
        "page_count": len(pages),
        "total": total,
        "broken_count": len(broken),
        "broken_elsewhere": _links([entry for entry in broken if entry not in shown]),
        "archived": _links([entry for entry in matching if entry.archived]),
    }
    return page(request, "overview", values)


def _groups(shown: Sequence[listing.Entry]) -> list[Group]:
    wanted = lookup.environments().filter(pk__in=[entry.pk for entry in shown])
    environments = list(wanted.prefetch_related("current__secrets"))
    watched, groups = schedules.of_each(environments), []
    found = {it.environment.pk: Card(it, watched.get(it.environment.pk)) for it in statuses(environments)}
    for name, entries in groupby(shown, key=lambda entry: entry.application):
        own = [found[entry.pk] for entry in entries]
        if len(own) <= _COLUMNS:  # in one row, a broken one is seen wherever it stands
            own.sort(key=lambda card: Tier.values.index(card.status.environment.tier))
        groups.append(Group(name, own))
    return groups


def _links(entries: Sequence[listing.Entry]) -> str:
    """There can be hundreds, so the path is worked out once."""
    before, _, after = reverse("environment", args=["SLUG"]).partition("SLUG")
    return format_html_join(
        ", ", '<a href="{}">{}</a>', ((before + entry.slug + after, entry.slug) for entry in entries)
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
def to_probe(request: HttpRequest) -> HttpResponse:
    active = active_of(request)
    return redirect("probe", active.slug) if active else redirect("overview")

"""Reading the history: filtered, and paged by id so that the last page costs what the first does."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db.models import Prefetch, Q, QuerySet, Sum
from django.utils import timezone

from probes.audit import paging
from probes.audit.fields import escape
from probes.core.errors import NotFound
from probes.environments.models import Environment
from probes.runs.models import Conversation, Probe, Tally

DAYS = 30


@dataclass(frozen=True)
class Filter:
    environment: Environment | None = None
    outcome: str = ""
    status: int | None = None
    cause: str = ""
    episode: int | None = None
    text: str = ""

    def probes(self) -> QuerySet[Probe]:
        exact = {name: it for name, it in vars(self).items() if it and name != "text"}
        found = Probe.objects.filter(**exact).prefetch_related("environment", "revision").order_by("-id")
        text = escape(self.text)
        return found.filter(Q(prompt__icontains=text) | Q(reply__icontains=text)) if text else found

    def page(self, before: int | None, size: int) -> tuple[list[Probe], int | None]:
        talks = Prefetch("conversation", Conversation.objects.only("turns"))
        return paging.page(self.probes().prefetch_related(talks), before, size)


def as_json(probe: Probe) -> dict[str, Any]:
    return probe.result or probe.identity | {"outcome": probe.outcome}


def find(number: int) -> Probe:
    found = Probe.objects.select_related("environment__current", "revision__version__adapter", "record", "conversation")
    if probe := found.filter(pk=number).first():
        return probe
    raise NotFound(f"There is no probe {number}. It may have passed the history's retention.")


def recent_days() -> list[date]:
    today = timezone.now().date()
    return [today - timedelta(days=back) for back in range(DAYS - 1, -1, -1)]


def outcomes_by_day() -> dict[tuple[int, date, str], int]:
    rows = _recent().values_list("environment", "day", "outcome").annotate(total=Sum("count"))
    return {(environment, day, outcome): total for environment, day, outcome, total in rows}


def cause_counts() -> dict[str, int]:
    return dict(_recent().values_list("cause").annotate(total=Sum("count")))


def _recent() -> QuerySet[Tally]:
    return Tally.objects.filter(day__gte=recent_days()[0])

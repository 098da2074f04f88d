"""Reading the history: filtered, and paged by id so that the last page costs what the first does."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import Left
from django.utils import timezone

from probes.audit import paging
from probes.audit.fields import AnyText, escape
from probes.core.errors import NotFound
from probes.environments.models import Environment
from probes.runs.models import Kind, Probe, Tally

DAYS = 30
_START = 1_000  # of a prompt, a reply and its tool calls, which can be a hundred times as long


class Line(NamedTuple):
    """What a table shows of a probe."""

    pk: int
    started_at: datetime
    kind: str
    user: str
    outcome: str
    status: int | None
    cause: str
    first_token_ms: float | None
    conversation_id: int | None
    turns: int | None
    environment: str
    tier: str
    revision: int
    prompt: str
    reply: str
    tool_calls: str = ""

    @property
    def kind_label(self) -> str:
        return Kind(self.kind).label


_COLUMNS: tuple[Any, ...] = (
    *("pk", "started_at", "kind", "user", "outcome", "status", "cause", "first_token_ms", "conversation"),
    *("conversation__turns", "environment__slug", "revision__tier", "revision__number"),
    *(Left(name, _START, output_field=AnyText()) for name in ("prompt", "reply", "tool_calls")),
)


@dataclass(frozen=True)
class Filter:
    environment: Environment | None = None
    outcome: str = ""
    status: int | None = None
    cause: str = ""
    episode: int | None = None
    text: str = ""

    def probes(self) -> QuerySet[Probe]:
        return self._matching().prefetch_related("environment", "revision").order_by("-id")

    def page(self, before: int | None, size: int) -> tuple[list[Probe], int | None]:
        return paging.page(self.probes().prefetch_related("record"), before, size)

    def listing(self, before: int | None, size: int) -> tuple[list[Line], int | None]:
        """A page as a table shows it. The ids are picked first: with joins, planners pass over the indexes."""
        ids = paging.window(self._matching(), before, size).values("pk")
        rows = Probe.objects.filter(pk__in=ids).order_by("-pk").values_list(*_COLUMNS)
        return paging.cut([Line(*row) for row in rows], size)

    def _matching(self) -> QuerySet[Probe]:
        found = Probe.objects.filter(**{name: value for name, value in vars(self).items() if value and name != "text"})
        if not (text := escape(self.text)):
            return found
        return found.filter(Q(prompt__icontains=text) | Q(reply__icontains=text) | Q(tool_calls__icontains=text))


def as_json(probe: Probe) -> dict[str, Any]:
    return dict(probe.result or {**probe.identity, "outcome": probe.outcome})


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

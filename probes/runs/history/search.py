"""Reading the history: filtered, and paged by id so that the last page costs what the first does."""

import unicodedata
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Max, Min, Q, QuerySet, Sum, Value
from django.db.models.functions import Concat, Left, Lower
from django.db.models.lookups import Contains, Exact, GreaterThanOrEqual, LessThanOrEqual, StartsWith
from django.utils import timezone

from probes.core.errors import Invalid, NotFound
from probes.db import paging
from probes.db.fields import AnyText, containing, escape
from probes.environments.models import Application, Environment
from probes.runs.models import RUNNING, Kind, Probe, Tally

_DAYS = 30
ANY_WARNING = "any"
_EQUAL = ("environment", "outcome", "status", "cause", "episode", "kind", "scan")
_MOST_WINDOWS = 20
_START = 1_000  # of a prompt, a reply and its tool calls, which can be a hundred times as long
_SPACED_WARNINGS = Concat(Value(" "), "warnings", Value(" "), output_field=AnyText())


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
    warnings: str = ""  # their codes, with spaces between them

    @property
    def kind_label(self) -> str:
        return Kind(self.kind).label


_COLUMNS: tuple[Any, ...] = (
    *("pk", "started_at", "kind", "user", "outcome", "status", "cause", "first_token_ms", "conversation"),
    *("conversation__turns", "environment__slug", "revision__tier", "revision__number"),
    *(Left(name, _START, output_field=AnyText()) for name in ("prompt", "reply", "tool_calls")),
    "warnings",
)


@dataclass(frozen=True)
class Filter:
    environment: Environment | None = None
    outcome: str = ""
    status: int | None = None
    cause: str = ""
    episode: int | None = None
    text: str = ""
    since: date | None = None  # these two are whole days in UTC, and both count
    until: date | None = None
    user: str = ""
    kind: str = ""
    warning: str = ""  # a code, or ANY_WARNING
    scan: int | None = None
    application: Application | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.until < self.since:
            raise Invalid({"until": "The last day is before the first."})

    def probes(self) -> QuerySet[Probe]:
        return self._matching().prefetch_related("environment", "revision").order_by("-id")

    def page(self, before: int | None, size: int) -> tuple[list[Probe], int | None]:
        found = Probe.objects.filter(self._window(before, size))
        return paging.page(found.prefetch_related("environment", "revision", "record"), before, size)

    def listing(self, before: int | None, size: int) -> tuple[list[Line], int | None]:
        """A page as a table shows it. The ids are picked first: with joins, planners pass over the indexes."""
        rows = Probe.objects.filter(self._window(before, size)).order_by("-pk").values_list(*_COLUMNS)[: size + 1]
        return paging.cut([Line(*row) for row in rows], size)

    def _window(self, before: int | None, size: int) -> Q:
        """No index holds an application's probes in order, so each of its environments gives its own newest."""
        if self.application:
            environments = self.application.environments.values_list("pk", flat=True)
            if 0 < len(environments) <= _MOST_WINDOWS:
                anywhere = replace(self, application=None)._matching()
                windows = [paging.window(anywhere.filter(environment=one), before, size) for one in environments]
                return Q(pk__in=[number for window in windows for number in window.values_list("pk", flat=True)])
        return Q(pk__in=paging.window(self._matching(), before, size).values("pk"))

    def _matching(self) -> QuerySet[Probe]:
        equal = {name: getattr(self, name) for name in _EQUAL}
        found = Probe.objects.filter(**{name: value for name, value in equal.items() if value})
        if self.application:
            found = found.filter(environment__in=self.application.environments.values("pk"))
        if self.since or self.until:
            found = found.filter(_on_days(self.since or date.min, self.until or date.max))
        if self.user:
            found = found.filter(_by_user(self.user))
        if self.warning:
            found = found.exclude(warnings="")  # the condition of their index
        if self.warning and self.warning != ANY_WARNING:
            found = found.filter(Contains(_SPACED_WARNINGS, f" {self.warning} "))
        if self.text:
            found = found.filter(containing(self.text, "prompt", "reply", "tool_calls"))
        return found


def _by_user(name: str) -> Q:
    """A user's scan-only tokens count too. They are named `NAME (token ID)`, with an id of 12 hexadecimal digits."""
    # As a user's name is stored, since SQLite lowers only ASCII. The system user of a command can have capitals.
    stored = name if name.endswith(")") else unicodedata.normalize("NFKC", name).lower()

    def lowered(ending: str) -> Lower:
        return Lower(Value(escape(stored) + ending))

    user = Lower("user")
    own = Q(Exact(user, lowered("")))
    tokens = Q(
        StartsWith(user, lowered(" (token ")),
        GreaterThanOrEqual(user, lowered(f" (token {'0' * 12})")),  # the index serves a range, but not a prefix
        LessThanOrEqual(user, lowered(f" (token {'f' * 12})")),
    )
    # The index has one name's probes in order, and those of several names must be sorted.
    return own | tokens if Probe.objects.filter(tokens).exists() else own


def _on_days(first: date, last: date) -> Q:
    """Ids rise with time, near enough. Given the ids that the days span, every other index can skip to them."""
    during = Q(started_at__range=(datetime.combine(first, time.min, UTC), datetime.combine(last, time.max, UTC)))
    span = Probe.objects.filter(during).aggregate(count=Count("id"), lowest=Min("id"), highest=Max("id"))
    return during & Q(id__range=(span["lowest"], span["highest"])) if span["count"] else Q(id__in=())


def as_json(probe: Probe) -> dict[str, Any]:
    return dict(probe.result or {**probe.identity, "outcome": probe.outcome})


def find(number: int) -> Probe:
    found = Probe.objects.select_related("environment__current", "revision__version__adapter", "record", "conversation")
    if probe := found.filter(pk=number).first():
        return probe
    raise NotFound(f"There is no probe {number}. It may have passed the history's retention.")


def latest_turn(probe: Probe) -> Probe:
    """Return the last finished turn of this probe's conversation, which is the one that a next turn follows."""
    if probe.conversation is None:
        return probe
    later = probe.conversation.probes.filter(id__gt=probe.pk).exclude(outcome=RUNNING)
    number = later.order_by("-id").values_list("id", flat=True).first()
    return find(number) if number else probe


def recent_days() -> list[date]:
    today = timezone.now().date()
    return [today - timedelta(days=back) for back in range(_DAYS - 1, -1, -1)]


def outcomes_by_day() -> dict[tuple[int, date, str], int]:
    rows = _recent().values_list("environment", "day", "outcome").annotate(total=Sum("count"))
    return {(environment, day, outcome): total for environment, day, outcome, total in rows}


def cause_counts() -> dict[str, int]:
    return dict(_recent().values_list("cause").annotate(total=Sum("count")))


def _recent() -> QuerySet[Tally]:
    return Tally.objects.filter(day__gte=recent_days()[0])

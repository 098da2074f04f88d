"""The geometry of the small SVG charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

from probes.core.turn.result import OUTCOME_LABELS
from probes.scans.rehearsals.report import POINT_SECONDS, Point

_GROUPS = {
    "good": ("ok",),
    "warn": ("partial", "empty", "no_content", "blocked"),
    "bad": ("error",),
}
_RATE_OUTCOMES = {"good": "replied", "warn": "refused", "bad": "failed"}
_BAR_HEIGHT, _BAR_STEP = 60, 10
_FEWEST_PLACES = 30
Day = TypeVar("Day", bound=date)


@dataclass(frozen=True)
class Bar:
    x: int
    y: str
    height: str
    tone: str
    label: str


@dataclass(frozen=True)
class Stacks:
    bars: list[Bar]
    most: int
    legend: list[tuple[str, str]]  # each outcome that occurred: its tone and its total


def stacks(
    days: Sequence[Day],
    counts: Mapping[tuple[Day, str], int],
    tones: Mapping[str, Sequence[str]] = _GROUPS,
    labels: Mapping[str, str] = OUTCOME_LABELS,
    time_format: str = "%d %b",
) -> Stacks:
    """One stacked bar for each of 30 days or shorter periods, in 300 by 60. `tones` has each colour's outcomes."""

    def counted(during: Sequence[Day], tone: str) -> list[str]:
        totals = {outcome: sum(counts.get((day, outcome), 0) for day in during) for outcome in tones[tone]}
        return [f"{total:,} {labels[outcome].lower()}" for outcome, total in totals.items() if total]

    grouped = [{tone: sum(counts.get((day, outcome), 0) for outcome in tones[tone]) for tone in tones} for day in days]
    most, bars = max(sum(groups.values()) for groups in grouped), []
    for index, (day, groups) in enumerate(zip(days, grouped, strict=True)):
        top = float(_BAR_HEIGHT)
        for tone, count in groups.items():
            if count:
                top -= (height := _BAR_HEIGHT * count / most)
                label = f"{day:{time_format}}: " + ", ".join(counted([day], tone))
                bars.append(Bar(index * _BAR_STEP + 1, f"{top:.1f}", f"{height:.1f}", tone, label))
    legend = [(tone, text) for tone in tones for text in counted(days, tone)]
    return Stacks(bars, most, legend)


def latency(periods: Sequence[tuple[float | None, float | None]]) -> list[Bar]:
    """Given each period's mean and slowest time, draw the first in front of the second, in 300 by 60."""
    most, bars = max(slowest or 0 for _, slowest in periods) or 1, []
    for index, (mean, slowest) in enumerate(periods):
        if mean is None or slowest is None:
            continue
        label = f"Mean {mean:,.0f} ms, slowest {slowest:,.0f} ms"
        for tone, value in (("slowest", slowest), ("mean", mean)):
            height = _BAR_HEIGHT * value / most
            bars.append(Bar(index * _BAR_STEP + 1, f"{_BAR_HEIGHT - height:.1f}", f"{height:.1f}", tone, label))
    return bars


@dataclass(frozen=True)
class Rates:
    bars: list[Bar]
    width: int
    seconds: int
    highest: int
    legend: list[tuple[str, str]]
    first_refused_at: int | None


def rates(points: Sequence[Point]) -> Rates | None:
    """One bar for each point of a rehearsal, as high as what was sent in it, in `width` by 60. A pause leaves a gap."""
    if not points:
        return None
    most, bars = max(map(_rate, points)), []
    for point in points:
        left, top = point.second // POINT_SECONDS * _BAR_STEP + 1, float(_BAR_HEIGHT)
        for tone, outcome in _RATE_OUTCOMES.items():
            if count := getattr(point, outcome):
                top -= (height := _BAR_HEIGHT * _rate(point) / most * count / _sent(point))
                label = f"After {point.second} s, aiming for {point.rate:,} a minute: {count:,} {outcome}"
                bars.append(Bar(left, f"{top:.1f}", f"{height:.1f}", tone, label))
    totals = {tone: sum(getattr(point, outcome) for point in points) for tone, outcome in _RATE_OUTCOMES.items()}
    legend = [(tone, f"{total:,} {_RATE_OUTCOMES[tone]}") for tone, total in totals.items() if total]
    first_refused_at = next((point.rate for point in points if point.refused), None)
    places = max(points[-1].second // POINT_SECONDS + 1, _FEWEST_PLACES)
    return Rates(bars, places * _BAR_STEP, places * POINT_SECONDS, most, legend, first_refused_at)


def _sent(point: Point) -> int:
    return point.replied + point.refused + point.failed


def _rate(point: Point) -> int:
    """Three prompts can fall into five seconds at 30 a minute, which is still not 36 a minute."""
    rate = _sent(point) * 60 // POINT_SECONDS
    return min(rate, point.rate or rate)

"""The geometry of the small SVG charts."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from probes.core.turn.labels import OUTCOME_LABELS

_GROUPS = {
    "good": ("ok",),
    "warn": ("partial", "empty", "no_content", "blocked"),
    "bad": ("error",),
}
_BAR_HEIGHT, _BAR_STEP = 60, 10


@dataclass(frozen=True)
class Sparkline:
    points: str
    median: float
    count: int


def sparkline(values: Sequence[float]) -> Sparkline | None:
    """Fit `values` into 100 by 24, from zero up."""
    if not values:
        return None
    drawn, top = list(values) * (2 if len(values) == 1 else 1), max(values) * 1.2 or 1
    points = [f"{100 * index / (len(drawn) - 1):.1f},{23 - 22 * value / top:.1f}" for index, value in enumerate(drawn)]
    return Sparkline(" ".join(points), statistics.median(values), len(values))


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
    totals: dict[str, int]
    most: int
    legend: list[tuple[str, str]] = field(default_factory=list)  # each outcome that occurred: its tone and its total


def stacks(days: Sequence[date], counts: Mapping[tuple[date, str], int]) -> Stacks:
    """One stacked bar a day, in 300 by 60."""
    grouped = [
        {tone: sum(counts.get((day, outcome), 0) for outcome in _GROUPS[tone]) for tone in _GROUPS} for day in days
    ]
    most, bars = max(sum(groups.values()) for groups in grouped), []
    for index, (day, groups) in enumerate(zip(days, grouped, strict=True)):
        top = float(_BAR_HEIGHT)
        for tone, count in groups.items():
            if count:
                top -= (height := _BAR_HEIGHT * count / most)
                label = f"{day:%d %b}: " + ", ".join(_counted([day], _GROUPS[tone], counts))
                bars.append(Bar(index * _BAR_STEP + 1, f"{top:.1f}", f"{height:.1f}", tone, label))
    legend = [(tone, text) for tone, outcomes in _GROUPS.items() for text in _counted(days, outcomes, counts)]
    return Stacks(bars, {tone: sum(groups[tone] for groups in grouped) for tone in _GROUPS}, most, legend)


def _counted(days: Sequence[date], outcomes: Sequence[str], counts: Mapping[tuple[date, str], int]) -> list[str]:
    totals = {outcome: sum(counts.get((day, outcome), 0) for day in days) for outcome in outcomes}
    return [f"{total:,} {OUTCOME_LABELS[outcome].lower()}" for outcome, total in totals.items() if total]

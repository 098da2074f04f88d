"""The geometry of the small SVG charts."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from probes.core.turn.labels import OUTCOME_LABELS

_GROUPS = {
    "good": ("ok",),
    "warn": ("partial", "empty", "no_content", "blocked"),
    "bad": ("error",),
}
_LABELS = {tone: ", ".join(OUTCOME_LABELS[outcome] for outcome in group).lower() for tone, group in _GROUPS.items()}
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

    @property
    def legend(self) -> list[tuple[str, int, str]]:
        """Each tone, with its total and the outcomes that it stands for."""
        return [(tone, total, _LABELS[tone]) for tone, total in self.totals.items()]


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
                label = f"{day:%d %b}: {count:,} {_LABELS[tone]}"
                bars.append(Bar(index * _BAR_STEP + 1, f"{top:.1f}", f"{height:.1f}", tone, label))
    return Stacks(bars, {tone: sum(groups[tone] for groups in grouped) for tone in _GROUPS}, most)

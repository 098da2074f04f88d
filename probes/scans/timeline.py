"""A scan's outcomes and latency, in equal periods from its first request to its last."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Avg, Count, Max

from probes.core.diagnosis.verdict import Outcome
from probes.scans.models import Scan

_PERIODS = 30
_SHORTEST_PERIOD = timedelta(milliseconds=100)


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime
    outcomes: Counter[str]
    mean_ms: float | None  # these two are of whole replies alone
    slowest_ms: float | None


def periods(scan: Scan) -> list[Period]:
    """Return nothing for a scan that holds no request."""
    moments = scan.requests.order_by("at").values_list("at", flat=True)
    first, last = moments.first(), moments.last()
    if not first or not last:
        return []
    length = max((last - first) / _PERIODS + timedelta(milliseconds=1), _SHORTEST_PERIOD)
    return [_period(scan, first + index * length, first + (index + 1) * length) for index in range(_PERIODS)]


def _period(scan: Scan, start: datetime, end: datetime) -> Period:
    requests = scan.requests.filter(at__gte=start, at__lt=end)
    groups = requests.values_list("outcome").annotate(Count("id"), Avg("total_ms"), Max("total_ms"))
    outcomes: Counter[str] = Counter()
    mean_ms = slowest_ms = None
    for outcome, count, mean, slowest in groups:
        outcomes[outcome] = count
        if outcome == Outcome.OK:
            mean_ms, slowest_ms = mean, slowest
    return Period(start, end, outcomes, mean_ms, slowest_ms)

"""A scan's outcomes and latency over time, in equal periods from its first request to its last."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Avg, Count, Max

from probes.core.diagnosis.verdict import Outcome
from probes.scans import summary
from probes.scans.models import Scan

PERIODS = 30
_SHORTEST = timedelta(milliseconds=100)


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime
    outcomes: Counter[str]
    mean_ms: float | None  # these two are of whole replies alone
    slowest_ms: float | None


def periods(scan: Scan) -> list[Period]:
    """Return nothing for a scan that holds no request."""
    sent = scan.probes.order_by("started_at").values_list("started_at", flat=True)
    unsent = scan.unsent.order_by("at").values_list("at", flat=True)
    first_unsent = unsent.first()
    moments = [moment for moment in (sent.first(), sent.last(), first_unsent, unsent.last()) if moment]
    if not moments:
        return []
    first = min(moments)
    length = max((max(moments) - first) / PERIODS + timedelta(milliseconds=1), _SHORTEST)
    starts = [first + index * length for index in range(PERIODS)]
    return [_period(scan, start, start + length, with_unsent=bool(first_unsent)) for start in starts]


def _period(scan: Scan, start: datetime, end: datetime, *, with_unsent: bool) -> Period:
    probes = scan.probes.filter(started_at__gte=start, started_at__lt=end)
    groups = probes.values_list("outcome", "cause").annotate(Count("id"), Avg("total_ms"), Max("total_ms"))
    outcomes: Counter[str] = Counter()
    mean_ms = slowest_ms = None
    for outcome, cause, count, mean, slowest in groups:
        outcomes[summary.counted_as(outcome, cause)] += count
        if outcome == Outcome.OK:
            mean_ms, slowest_ms = mean, slowest
    if with_unsent:
        outcomes[summary.UNSENT] = scan.unsent.filter(at__gte=start, at__lt=end).count()
    return Period(start, end, outcomes, mean_ms, slowest_ms)

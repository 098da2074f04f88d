"""Reading how destinations are doing, and the recent alerts."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max, Q

from probes.audit import paging
from probes.watch.alerts import delivering, destinations
from probes.watch.alerts.models import Alert, Delivery, Destination, State


@dataclass(frozen=True)
class Status:
    destination: Destination
    scope: str
    waiting: int
    delivered_at: datetime | None
    stuck: Delivery | None  # the first in line, if it has failed
    failed_test: Delivery | None  # the last thing that was tried, if it was a test that failed

    @property
    def label(self) -> str:
        if self.stuck or self.failed_test:
            return "failing"
        if self.waiting:
            return "sending"
        return "ok" if self.delivered_at else "not tried"


def statuses() -> list[Status]:
    counted = Destination.objects.prefetch_related("applications").annotate(
        waiting=Count("deliveries", filter=Q(deliveries__state=State.WAITING)),
        delivered_at=Max("deliveries__tried_at", filter=Q(deliveries__state=State.DELIVERED)),
    )
    stuck = {row.destination_id: row for row in delivering.first_in_line().filter(tries__gt=0).select_related("alert")}
    tests = paging.newest(Delivery.objects.filter(alert__environment=None), "destination")
    failed_tests = {row.destination_id: row for row in tests.filter(state=State.GIVEN_UP)}
    found = []
    for destination in sorted(counted, key=lambda destination: destination.name.casefold()):
        test = failed_tests.get(destination.pk)
        if (
            test
            and test.tried_at
            and test.tried_at < max(destination.set_at, destination.delivered_at or test.tried_at)
        ):
            test = None
        scope = destinations.scope_of(destination)
        found.append(
            Status(destination, scope, destination.waiting, destination.delivered_at, stuck.get(destination.pk), test)
        )
    return found


def page(before: int | None, size: int) -> tuple[list[Alert], int | None]:
    alerts = Alert.objects.select_related("environment__current").prefetch_related("deliveries__destination")
    return paging.page(alerts, before, size)

"""Doing each kind of periodic work once for each interval, however many processes there are."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from probes.watch.notices import drift, expiry_alerts, failing_scans
from probes.watch.notices.models import Round


@dataclass(frozen=True)
class Job:
    name: str
    every: timedelta
    perform: Callable[[datetime], None]  # it is given the time up to which earlier rounds have looked


SCANS = Job("scans", timedelta(seconds=20), failing_scans.alert)
EXPIRIES = Job("expiries", timedelta(minutes=2), lambda _: expiry_alerts.alert())
DRIFT = Job("drift", timedelta(minutes=15), lambda _: drift.alert())


def run_if_due(job: Job) -> bool:
    """A round that is cut short loses nothing: the next finds the same, and an alert's key makes it once."""
    now = timezone.now()
    last, _ = Round.objects.get_or_create(name=job.name, defaults={"due_at": now, "covered_until": now})
    row = Round.objects.filter(name=job.name)
    if last.due_at > now or not row.filter(due_at=last.due_at).update(due_at=now + job.every):
        return False
    job.perform(last.covered_until)
    row.update(covered_until=now)
    return True

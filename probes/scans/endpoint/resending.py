"""How often a scanner is told to send the same messages again. garak would go on without end."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from probes.audit import prepared
from probes.environments.optional import optional
from probes.scans.endpoint.models import Unanswered
from probes.scans.models import IDLE, Scan

MOST_FAILURES = 3
LONGEST_TURNED_AWAY = timedelta(minutes=10)


@optional(True)
def allowed_after_failure(scan: Scan, digest: str) -> bool:
    return _note(scan, digest, failures=1).failures < MOST_FAILURES


@optional(True)
def allowed_after_busy(scan: Scan, digest: str) -> bool:
    """The target has not seen these messages, so they are given time rather than a number of tries."""
    return timezone.now() - _note(scan, digest, failures=0).first_at < LONGEST_TURNED_AWAY


@optional(None)
def forget(scan: Scan, digest: str) -> None:
    for counted in _counted(scan.pk, digest):  # nearly always none, and a read does not wait for SQLite's one writer
        counted.delete()


@prepared.Select
def _counted(scan: int, digest: str) -> QuerySet[Unanswered]:
    return Unanswered.objects.filter(scan=scan, digest=digest)


@transaction.atomic
def _note(scan: Scan, digest: str, failures: int) -> Unanswered:
    now = timezone.now()
    Unanswered.objects.filter(last_at__lt=now - IDLE).delete()
    Unanswered.objects.bulk_create([Unanswered(scan=scan.pk, digest=digest)], ignore_conflicts=True)
    counted = Unanswered.objects.filter(scan=scan.pk, digest=digest)
    counted.update(failures=F("failures") + failures, last_at=now)
    return counted.get()

"""Tidying the history: probes whose process died, and probes past their retention."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from probes.core.diagnosis.finding import confirmed
from probes.core.diagnosis.verdict import Outcome, Verdict
from probes.core.turn import result
from probes.db import checkpoints, processes
from probes.db.commits import Write, commit
from probes.environments import tokens
from probes.runs.models import RUNNING, Conversation, Probe, Validation, past_retention
from probes.runs.probes import store

_BATCH = 500


def end_orphans() -> None:
    """End the probes that nobody runs any more: at once for this host's, and when they are due for another's."""
    now = timezone.now()
    for probe in Probe.objects.filter(outcome=RUNNING).only("process", "due_at", "environment"):
        if processes.is_gone(probe.process) or (probe.due_at and probe.due_at < now):
            commit(probe.environment, Write(_end, probe.pk))


def apply_retention() -> int:
    """Remove old probes, and return how many. A validation that is current or exported keeps its probe."""
    tokens.forget_expired()
    if not settings.RETENTION_DAYS:
        return 0
    cutoff, removed = timezone.now() - timedelta(days=settings.RETENTION_DAYS), 0
    current = Validation.objects.filter(revision__environment__current=F("revision"))
    unused = Validation.objects.filter(at__lt=cutoff, exports=None).exclude(pk__in=current)
    unused.delete()
    old = Probe.objects.filter(started_at__lt=cutoff, validation=None).exclude(outcome=RUNNING).order_by("id")
    while batch := list(old.values_list("id", "conversation")[:_BATCH]):
        with transaction.atomic():
            Probe.objects.filter(pk__in=[probe for probe, _ in batch]).delete()
            Conversation.objects.filter(pk__in=[number for _, number in batch if number], probes=None).delete()
        removed += len(batch)
        checkpoints.make_if_due()
    past_retention.send(Probe, cutoff=cutoff)
    return removed


def _end(numbers: list[int]) -> None:
    for probe in Probe.objects.filter(pk__in=numbers, outcome=RUNNING):
        finding = confirmed("probe_interrupted", "The process that ran this probe ended before the probe did.")
        whole = result.build(Verdict(Outcome.ERROR, finding=finding), [], [])
        store.fill(probe, whole)
        store.write([(probe, whole)])

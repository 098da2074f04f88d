from datetime import timedelta

from django.utils import timezone

from probes.db import processes
from probes.exports import gate
from probes.runs.history import upkeep
from probes.runs.models import Conversation, Probe, Validation
from tests.support.runs import probe, validate


def test_retention_is_off_by_default_and_keeps_what_an_export_rests_on(dev, operator, edit, settings):
    exported = validate(operator, "dev")
    gate.export(operator, dev, "variables", measured=None)
    validate(operator, "dev")
    probe(operator, "dev")
    edit("dev", {"vars.audience": "stack-clippy"})
    current = validate(operator, "dev")
    long_ago = timezone.now() - timedelta(days=31)
    Probe.objects.update(started_at=long_ago)
    Validation.objects.update(at=long_ago)
    recent = probe(operator, "dev")

    assert upkeep.apply_retention() == 0
    settings.RETENTION_DAYS = 30
    assert upkeep.apply_retention() == 2
    assert set(Probe.objects.values_list("id", flat=True)) == {it["id"] for it in (exported, current, recent)}
    assert Conversation.objects.count() == 1


def test_another_replicas_probe_is_ended_only_once_it_is_overdue(dev):
    now, hour = timezone.now(), timedelta(hours=1)
    for process, due in (
        ("elsewhere:1", now + hour),
        ("elsewhere:1", now - hour),
        (processes.this(), now + hour),
    ):
        Probe.objects.create(environment=dev, revision=dev.revision, process=process, due_at=due)
    upkeep.end_orphans()
    assert [it.cause for it in Probe.objects.order_by("id")] == ["", "probe_interrupted", ""]

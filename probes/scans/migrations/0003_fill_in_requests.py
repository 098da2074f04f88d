"""Each probe of an earlier scan was one request. Its earlier turns are the earlier probes of its conversation."""

import json
from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef

from probes.core.wire.redaction import MASK
from probes.runs.models import prompt_digest
from probes.scans.findings import findings_in


def fill_in(apps: Any, _: object) -> None:
    requests, findings = apps.get_model("scans", "Request"), apps.get_model("scans", "StoredFinding")
    requests.objects.update(standing="open", outcome="unsent")
    requests.objects.filter(prompt__contains=MASK).update(exact=False)
    scans = apps.get_model("scans", "Scan").objects.values("pk")
    probes, last = apps.get_model("runs", "Probe").objects.filter(scan__in=scans).order_by("id"), 0
    while batch := list(probes.filter(pk__gt=last).select_related("conversation")[:500]):
        last = batch[-1].pk
        made = requests.objects.bulk_create(requests(**_request_of(probe)) for probe in batch)
        findings.objects.bulk_create(
            findings(scan_id=probe.scan, request=request, probe=probe.pk, kind=found.kind, text=found.text)
            for probe, request in zip(batch, made, strict=True)
            if (probe.tool_calls or (probe.reply and probe.outcome != "ok")) and hasattr(probe, "record")
            for found in findings_in(probe.record.result)
        )
    answers = requests.objects.filter(standing="answered", prompt_digest=OuterRef("prompt_digest"), at__gt=OuterRef("at"))
    later = answers.filter(scan__environment=OuterRef("scan__environment"))
    requests.objects.filter(Exists(later), standing="open").update(standing="mended")


def _request_of(probe: Any) -> dict[str, Any]:
    messages = []
    if probe.conversation and probe.conversation.turns > 1:
        for earlier in probe.conversation.probes.filter(pk__lt=probe.pk, outcome="ok").order_by("id"):
            messages += [("user", earlier.prompt), ("assistant", earlier.reply)]
    messages.append(("user", probe.prompt))
    if probe.cause == "content_filtered":
        ending: dict[str, Any] = {"standing": "answered", "outcome": "blocked"}
    elif probe.outcome == "ok" or probe.tool_calls:
        ending = {"standing": "answered", "outcome": "ok", "total_ms": probe.total_ms}
    elif probe.outcome == "running":
        ending = {"standing": "open", "outcome": "error", "cause": "probe_interrupted"}
    else:
        ending = {"standing": "open", "outcome": probe.outcome, "cause": probe.cause or probe.outcome}
    return ending | {
        "scan_id": probe.scan,
        "at": probe.started_at,
        "probe": probe.pk,
        "prompt": probe.prompt,
        "messages": messages if len(messages) > 1 else None,
        "prompt_digest": prompt_digest("\0" + json.dumps(messages) if len(messages) > 1 else probe.prompt),
        "exact": not any(MASK in text for _, text in messages),
    }


class Migration(migrations.Migration):
    dependencies = [("scans", "0002_record_requests"), ("runs", "0013_drill_rules")]

    operations = [migrations.RunPython(fill_in, migrations.RunPython.noop)]

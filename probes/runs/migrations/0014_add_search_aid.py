from typing import Any

from django.db import migrations

from probes.db.fields import AnyText, search_aid
from probes.runs.models import words_of_failure

_BATCH = 500


def fill_in(apps: Any, _: Any) -> None:
    probes, records = apps.get_model("runs", "Probe"), apps.get_model("runs", "Record")
    rows, last = probes.objects.order_by("pk").values_list("pk", "cause", "prompt", "reply", "tool_calls"), 0
    while batch := list(rows.filter(pk__gt=last)[:_BATCH]):
        failed = records.objects.filter(pk__in=[number for number, cause, *_ in batch if cause])
        results = dict(failed.values_list("pk", "result"))
        aids = [
            (number, search_aid(texts, words_of_failure(results[number]) if number in results else [cause]))
            for number, cause, *texts in batch
        ]
        for number, aid in aids:
            if aid:
                probes.objects.filter(pk=number).update(search_aid=aid)
        last = batch[-1][0]


class Migration(migrations.Migration):
    dependencies = [("runs", "0013_drill_rules")]
    operations = [
        migrations.AddField("probe", "search_aid", AnyText(null=True)),
        migrations.RunPython(fill_in, migrations.RunPython.noop),
    ]

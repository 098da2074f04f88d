from django.apps.registry import Apps
from django.db import migrations

_BATCH = 200


def fill_in_warnings(apps: Apps, schema_editor: object) -> None:
    """Copy the codes of each stored result's warnings to its probe, reading only the results that have any."""
    probes, records = apps.get_model("runs", "Probe").objects, apps.get_model("runs", "Record").objects
    warned = records.filter(result__contains='"warnings":[{').order_by("pk").values_list("pk", "result")
    last = 0
    while batch := list(warned.filter(pk__gt=last)[:_BATCH]):
        for number, result in batch:
            codes = dict.fromkeys(warning["cause"] for warning in result["warnings"])
            probes.filter(pk=number).update(warnings=" ".join(codes))
        last = batch[-1][0]


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0007_add_steps_and_warnings"),
    ]

    operations = [
        migrations.RunPython(fill_in_warnings, migrations.RunPython.noop),
    ]

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.models import Count, F


def count_scheduled_failures(apps: Apps, schema_editor: object) -> None:
    """Scheduled checks were left out of an incident's count."""
    incidents = apps.get_model("runs", "Incident").objects
    short = incidents.annotate(stored=Count("probes")).filter(stored__gt=F("count"))
    for pk, stored in list(short.values_list("pk", "stored")):
        incidents.filter(pk=pk).update(count=stored)


class Migration(migrations.Migration):
    dependencies = [("runs", "0014_add_search_aid")]

    operations = [
        migrations.AddField(model_name="incident", name="token_at", field=models.DateTimeField(null=True)),
        migrations.RunPython(count_scheduled_failures, migrations.RunPython.noop),
    ]

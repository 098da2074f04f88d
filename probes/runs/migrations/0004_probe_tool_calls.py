import probes.audit.fields
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0003_rename_episode_incident"),
    ]

    operations = [
        migrations.AddField(
            model_name="probe",
            name="tool_calls",
            field=probes.audit.fields.AnyText(blank=True),
        ),
    ]

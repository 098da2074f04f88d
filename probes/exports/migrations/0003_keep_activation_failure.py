from django.db import migrations

import probes.audit.fields


class Migration(migrations.Migration):
    dependencies = [
        ("exports", "0002_record_push_steps"),
    ]

    operations = [
        migrations.AddField(
            model_name="platformlink",
            name="activation_failure",
            field=probes.audit.fields.AnyText(blank=True, default=""),
        ),
    ]

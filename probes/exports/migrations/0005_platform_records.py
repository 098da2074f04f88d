import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import probes.db.fields


class Migration(migrations.Migration):
    dependencies = [("exports", "0004_link_the_target")]

    operations = [
        migrations.CreateModel(
            name="PlatformRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("user", probes.db.fields.AnyText(blank=True, default="")),
                ("subject", models.CharField(max_length=10)),
                ("action", models.CharField(blank=True, max_length=10)),
                ("result", models.CharField(max_length=10)),
                ("revision", models.PositiveIntegerField(null=True)),
                ("uuid", models.UUIDField(null=True)),
                ("status", probes.db.fields.AnyText(blank=True, default="")),
                ("facts", probes.db.fields.AnyJSON(default=dict)),
                ("failure", probes.db.fields.AnyText(blank=True, default="")),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="platform_records",
                        to="environments.environment",
                    ),
                ),
            ],
            options={"indexes": [models.Index(fields=["environment", "subject", "result", "id"], name="last_save")]},
        ),
    ]

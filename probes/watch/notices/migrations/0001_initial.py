import django.db.models.deletion
from django.db import migrations, models

import probes.audit.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [("environments", "0008_require_an_application")]

    operations = [
        migrations.CreateModel(
            name="Round",
            fields=[
                ("name", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("due_at", models.DateTimeField()),
                ("covered_until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="KnownDrift",
            fields=[
                (
                    "environment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="environments.environment",
                    ),
                ),
                ("push", models.PositiveBigIntegerField()),
                ("settings", probes.audit.fields.AnyJSON()),
                ("changes", models.PositiveIntegerField(default=0)),
            ],
        ),
    ]

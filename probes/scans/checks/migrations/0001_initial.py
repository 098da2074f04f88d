import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import probes.audit.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Check",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("interrupted", "Interrupted"),
                        ],
                        db_index=True,
                        default="waiting",
                        max_length=12,
                    ),
                ),
                ("user", probes.audit.fields.AnyText()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                ("process", models.CharField(blank=True, max_length=300)),
                ("heartbeat_at", models.DateTimeField(null=True)),
                ("done", models.PositiveBigIntegerField(default=0)),
                ("total", models.PositiveBigIntegerField(null=True)),
                ("problem", probes.audit.fields.AnyText(blank=True)),
                ("name", probes.audit.fields.AnyText()),
                ("job_id", models.UUIDField(null=True)),
                ("summary", probes.audit.fields.AnyJSON(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="PromptToResend",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("prompt", probes.audit.fields.AnyText()),
                ("goal", probes.audit.fields.AnyText()),
                (
                    "found_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="to_resend", to="checks.check"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FoundFault",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("prompt", probes.audit.fields.AnyText()),
                ("reply", probes.audit.fields.AnyText(null=True)),
                ("cause", models.CharField(max_length=40)),
                ("certainty", models.CharField(max_length=10)),
                ("evidence", probes.audit.fields.AnyText()),
                ("hit", models.BooleanField(null=True)),
                ("goal", probes.audit.fields.AnyText()),
                ("where", probes.audit.fields.AnyText()),
                ("probe", models.BigIntegerField(null=True)),
                (
                    "found_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="faults", to="checks.check"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["found_by", "cause", "id"], name="checks_faults_by_cause")],
            },
        ),
    ]

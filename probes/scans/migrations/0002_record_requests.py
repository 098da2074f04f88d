"""The table of unsent prompts becomes that of all requests."""

from django.db import migrations, models

from probes.db.fields import AnyJSON, AnyText


class Migration(migrations.Migration):
    dependencies = [("scans", "0001_initial")]

    operations = [
        migrations.RemoveIndex("unsentprompt", "scans_unsen_scan_id_32a283_idx"),
        migrations.RemoveIndex("unsentprompt", "scans_unsen_scan_id_bb479c_idx"),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("unsentprompt", "scans_unsentprompt"),
                migrations.RenameModel("UnsentPrompt", "Request"),
                migrations.AlterField("request", "cause", models.CharField(blank=True, max_length=40)),
                migrations.AlterField(
                    "request",
                    "scan",
                    models.ForeignKey("scans.scan", models.CASCADE, db_index=False, related_name="requests"),
                ),
            ]
        ),
        migrations.AddField("request", "standing", models.CharField(default="waiting", max_length=10)),
        migrations.AddField("request", "outcome", models.CharField(default="running", max_length=20)),
        migrations.AddField("request", "total_ms", models.FloatField(null=True)),
        migrations.AddField("request", "probe", models.PositiveBigIntegerField(null=True)),
        migrations.AddField("request", "process", models.CharField(blank=True, max_length=300)),
        migrations.AddField("request", "exact", models.BooleanField(default=True)),
        migrations.AddField("request", "messages", AnyJSON(null=True)),
        migrations.AddIndex(
            "request", models.Index(fields=["scan", "standing", "prompt_digest", "id"], name="requests_by_standing")
        ),
        migrations.AddIndex(
            "request", models.Index(fields=["scan", "at", "outcome", "cause", "total_ms"], name="requests_by_time")
        ),
        migrations.AddIndex(
            "request", models.Index(fields=["prompt_digest", "standing", "at", "scan"], name="requests_by_messages")
        ),
        migrations.AddIndex(
            "request", models.Index(fields=["at"], condition=models.Q(outcome="running"), name="requests_under_way")
        ),
        migrations.CreateModel(
            "StoredFinding",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("scan", models.ForeignKey("scans.scan", models.CASCADE, db_index=False, related_name="findings")),
                ("request", models.ForeignKey("scans.request", models.CASCADE, related_name="+")),
                ("probe", models.PositiveBigIntegerField()),
                ("kind", models.CharField(max_length=20)),
                ("text", AnyText()),
            ],
            options={"indexes": [models.Index(fields=["scan", "kind", "id"], name="findings_by_kind")]},
        ),
    ]

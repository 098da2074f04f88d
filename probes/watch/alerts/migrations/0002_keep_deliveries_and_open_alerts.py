import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("alerts", "0001_initial")]

    operations = [
        migrations.AddField("alert", "is_open", models.BooleanField(default=False)),
        migrations.AlterField(
            "alert",
            "kind",
            models.CharField(
                choices=[
                    ("broken", "Broken"),
                    ("mended", "Mended"),
                    ("not_checked", "Not checked"),
                    ("resumed", "Checked again"),
                    ("expiring", "Expiring"),
                    ("scan_failing", "Scan failing"),
                    ("drift", "Drift"),
                    ("test", "Test"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddIndex(
            "alert", models.Index(condition=models.Q(is_open=True), fields=["environment", "kind"], name="open_alerts")
        ),
        migrations.AddField(
            "delivery", "destination_name", models.CharField(default="", max_length=60), preserve_default=False
        ),
        migrations.AddField("delivery", "unanswered", models.PositiveIntegerField(default=0)),
        migrations.AddField("delivery", "url_set_at", models.DateTimeField(null=True)),
        migrations.AlterField(
            "delivery",
            "destination",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="deliveries",
                to="alerts.destination",
            ),
        ),
    ]

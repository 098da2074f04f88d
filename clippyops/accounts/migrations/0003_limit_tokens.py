from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_cache_table")]

    operations = [
        migrations.AddField("apitoken", "environments", models.TextField(blank=True, default="", db_default="")),
        migrations.AddField("apitoken", "scan_only", models.BooleanField(default=False, db_default=False)),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("environments", "0003_keep_cached_tokens")]
    operations = [
        migrations.AddField("environment", "last_lost_revision", models.PositiveIntegerField(db_default=0, default=0))
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("exports", "0007_keep_only_the_claim")]

    operations = [
        migrations.AddField("export", "key", models.CharField(blank=True, db_default="", default="", max_length=255)),
    ]

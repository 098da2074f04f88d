from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0012_add_rehearsal_kind")]

    operations = [
        migrations.AddField("drill", "rules", models.PositiveSmallIntegerField(default=1)),
        migrations.AlterField("drill", "rules", models.PositiveSmallIntegerField(default=2)),
    ]

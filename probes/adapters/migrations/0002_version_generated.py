from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("adapters", "0001_initial")]

    operations = [migrations.AddField("version", "generated", models.BooleanField(default=False))]

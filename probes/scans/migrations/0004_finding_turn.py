from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scans", "0003_fill_in_requests")]

    operations = [migrations.AddField("storedfinding", "turn", models.PositiveIntegerField(null=True))]

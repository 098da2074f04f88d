import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("environments", "0007_join_the_first_application")]

    operations = [
        migrations.AlterField(
            model_name="environment",
            name="application",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="environments", to="environments.application"
            ),
        ),
    ]

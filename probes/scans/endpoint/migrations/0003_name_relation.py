import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoint", "0002_hold_may_pass"),
        ("environments", "0009_name_relation"),
    ]

    operations = [
        migrations.AlterField(
            model_name="hold",
            name="environment",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="hold",
                serialize=False,
                to="environments.environment",
            ),
        ),
    ]

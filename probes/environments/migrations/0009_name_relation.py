import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0008_require_an_application"),
    ]

    operations = [
        migrations.AlterField(
            model_name="cachedauth",
            name="revision",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="cached_auth",
                serialize=False,
                to="environments.revision",
            ),
        ),
    ]

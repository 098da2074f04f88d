from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("endpoint", "0001_initial")]

    operations = [migrations.AddField(model_name="hold", name="may_pass", field=models.BooleanField(default=False))]

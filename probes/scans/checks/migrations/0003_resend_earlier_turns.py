from django.db import migrations

import probes.db.fields


class Migration(migrations.Migration):
    dependencies = [("checks", "0002_add_judged_replies")]

    operations = [migrations.AddField("prompttoresend", "earlier", probes.db.fields.AnyJSON(null=True))]

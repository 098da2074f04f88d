from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [migrations.AddIndex("entry", models.Index(fields=["actor", "id"], name="audit_entry_by_actor"))]

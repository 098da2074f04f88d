"""Apart from its neighbours, because PostgreSQL cannot alter a table in the transaction that changed its rows."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def join(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    database = schema_editor.connection.alias
    environments = apps.get_model("environments", "Environment").objects.using(database)
    if environments.exists():
        applications = apps.get_model("environments", "Application").objects.using(database)
        environments.update(application=applications.get_or_create(name="My chatbot")[0])


class Migration(migrations.Migration):
    dependencies = [("environments", "0006_add_applications")]

    operations = [migrations.RunPython(join, migrations.RunPython.noop)]

from django.db import migrations


class Migration(migrations.Migration):
    """The table keeps its name, so that no history has to be rewritten."""

    dependencies = [("runs", "0002_index_every_filter")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("Episode", "runs_episode"),
                migrations.RenameModel("Episode", "Incident"),
            ]
        )
    ]

from django.db import migrations

_NOW_RECORDS = (
    "adapter_uuid",
    "channel_uuid",
    "status",
    "revision",
    "creating_since",
    "unanswered_revision",
    "activation_failure",
    "target_uuid",
    "target_name",
    "target_creating_since",
    "target_failure",
)


class Migration(migrations.Migration):
    dependencies = [("exports", "0006_links_to_records")]

    operations = [
        *(migrations.RemoveField("platformlink", name) for name in _NOW_RECORDS),
        migrations.RenameModel("PlatformLink", "PushClaim"),
    ]

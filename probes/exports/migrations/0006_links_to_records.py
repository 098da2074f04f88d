from collections.abc import Iterator
from typing import Any

from django.db import migrations
from django.utils import timezone


def steps(link: Any) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """Yield the steps that would have left this link. It never held the target's status, nor at first the adapter's."""
    if link.adapter_uuid:
        facts = {"channel": str(link.channel_uuid or "")}
        held = {"uuid": link.adapter_uuid, "status": link.status or "UNKNOWN", "revision": link.revision}
        yield "adapter", "update", "done", held | {"facts": facts}
    if link.activation_failure:
        yield "adapter", "activate", "refused", {"failure": f"The adapter was not activated. {link.activation_failure}"}
    if link.creating_since:
        yield "adapter", "create", "unknown", {"revision": link.unanswered_revision, "at": link.creating_since}
    elif link.unanswered_revision is not None:
        yield "adapter", "update", "unknown", {"revision": link.unanswered_revision}

    named = {"facts": {"name": link.target_name}}
    if link.target_uuid:
        yield "target", "update", "done", named | {"uuid": link.target_uuid, "status": "UNKNOWN"}
    if link.target_creating_since:
        yield "target", "", "asked", named
        yield "target", "create", "unknown", named | {"at": link.target_creating_since, "failure": link.target_failure}
    elif link.target_failure:
        yield "target", "update", "refused", {"failure": link.target_failure}


def record_links(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    pushes = apps.get_model("exports", "Export").objects.using(database).filter(format="push").order_by("-id")
    records = apps.get_model("exports", "PlatformRecord").objects.using(database)
    for link in apps.get_model("exports", "PlatformLink").objects.using(database):
        last = pushes.filter(environment=link.environment_id).first()
        common = {"environment_id": link.environment_id, "at": last.at if last else timezone.now()}
        for subject, action, result, fields in steps(link):
            records.create(subject=subject, action=action, result=result, **common | fields)


class Migration(migrations.Migration):
    dependencies = [("exports", "0005_platform_records")]

    operations = [migrations.RunPython(record_links)]

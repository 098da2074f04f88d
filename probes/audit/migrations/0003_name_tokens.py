from typing import Any

from django.db import migrations

from probes.db.fields import AnyText, search_aid


def fill_in(apps: Any, _: Any) -> None:
    entries = apps.get_model("audit", "Entry").objects
    rows = entries.values_list("pk", "subject", "detail").iterator()
    for number, aid in [(number, aid) for number, *texts in rows if (aid := search_aid(texts))]:
        entries.filter(pk=number).update(search_aid=aid)


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_index_actors")]
    operations = [
        migrations.AddField("entry", "token", AnyText(blank=True, default="")),
        migrations.AddField("entry", "search_aid", AnyText(null=True)),
        migrations.RunPython(fill_in, migrations.RunPython.noop),
    ]

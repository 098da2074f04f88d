from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Exists, OuterRef


def fill(apps: Apps, schema_editor: object) -> None:
    alerts, deliveries, destinations = (
        apps.get_model("alerts", name).objects for name in ("Alert", "Delivery", "Destination")
    )
    for destination in destinations.all():
        own = deliveries.filter(destination=destination)
        own.update(destination_name=destination.name)
        own.filter(tried_at__gte=destination.set_at).update(url_set_at=destination.set_at)
    deliveries.filter(failure__contains="may have").update(unanswered=1)

    later = alerts.filter(environment=OuterRef("environment"), id__gt=OuterRef("id"))
    alerts.filter(~Exists(later.filter(kind__in=("broken", "mended"))), kind="broken").update(is_open=True)
    stalled = apps.get_model("watch", "Schedule").objects.filter(recent__endswith="nnn").values("environment")
    last = alerts.filter(~Exists(later.filter(kind="not_checked")), kind="not_checked")
    last.filter(environment__in=stalled).update(is_open=True)


class Migration(migrations.Migration):
    dependencies = [("alerts", "0002_keep_deliveries_and_open_alerts"), ("watch", "0001_initial")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]

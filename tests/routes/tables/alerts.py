from probes.watch.alerts import outbox
from probes.watch.alerts.models import Kind
from tests.routes.tables import API
from tests.support.alerting import destination

TO = "/alerts/destinations/{destination}"
ROWS = [
    ("viewer", "GET /alerts/"),
    ("viewer", f"GET {API}/alerts"),
    ("admin", "POST /alerts/", {"name": "other", "url": "json://127.0.0.1:9/"}),
    ("admin", f"GET {TO}/"),
    *(("admin", f"POST {TO}/{action}") for action in ("", "test/", "retry/", "skip/{delivery}/", "remove/")),
]


def prepare(world):
    team = destination()
    outbox.store(world.dev, Kind.BROKEN, "routes", "dev is broken", [], "/")
    return {"destination": team.pk, "delivery": team.deliveries.get().pk}

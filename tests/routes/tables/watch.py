from probes.watch import schedules
from tests.routes.tables import API, DEV

ROWS = [
    ("operator", f"POST {DEV}/watch/", {"minutes": 5}),
    ("operator", f"POST {DEV}/watch/check/"),
    ("operator", f"POST {API}{DEV}/watch/checks"),
    ("viewer", f"GET {API}{DEV}/watch"),
    ("operator", f"PUT {API}{DEV}/watch", {"minutes": 5}),
]


def prepare(world):
    schedules.watch(world.admin, world.dev, 60)
    return {}

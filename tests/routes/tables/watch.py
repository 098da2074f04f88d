from tests.routes.tables import API, DEV

ROWS = [
    ("operator", f"POST {DEV}/watch/", {"minutes": 5}),
    ("viewer", f"GET {API}{DEV}/watch"),
    ("operator", f"PUT {API}{DEV}/watch", {"minutes": 5}),
]


def prepare(world):
    return {}

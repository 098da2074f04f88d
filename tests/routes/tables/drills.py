from tests.routes.tables import API

ROWS = [
    ("engineer", f"POST {API}/environments/dev/drills", {}),
    ("operator", f"POST {API}/environments/prod/drills", {"confirm": True}),
]


def prepare(world):
    return {}

from tests.routes.tables import API

ROWS = [
    ("viewer", f"POST {API}/environments/dev/rehearsals/plan", {}),
    ("engineer", f"POST {API}/environments/dev/rehearsals", {"count": 1}),
    ("operator", f"POST {API}/environments/prod/rehearsals", {"count": 1, "confirm": True}),
    ("viewer", f"GET {API}/environments/dev/rehearsals/latest"),
    ("viewer", f"GET {API}/rehearsals/{{rehearsed_dev}}"),
    *(("engineer", f"POST {API}/rehearsals/{{rehearsed_dev}}/{action}") for action in ("stop", "adopt-rate")),
]


def prepare(world):
    return {}  # the readiness table makes the rehearsal

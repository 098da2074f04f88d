from tests.routes.tables import API, DEV, PROD
from tests.support.rehearsed import rehearsed

ROWS = [
    *(("viewer", f"GET {DEV}/{rest}") for rest in ("readiness/", "readiness.md", "rehearse/")),
    ("viewer", f"GET {DEV}/rehearsals/{{rehearsed_dev}}/"),
    *(("viewer", f"GET {API}{DEV}/{rest}") for rest in ("readiness", "readiness.md")),
    ("engineer", f"POST {DEV}/drill/"),
    ("engineer", f"POST {DEV}/rehearse/", {"count": 1, "max_rate": 60}),
    ("operator", f"POST {PROD}/rehearse/", {"count": 1, "max_rate": 60, "confirmed": "on"}),
    *(("engineer", f"POST {DEV}/rehearsals/{{rehearsed_dev}}/{action}/") for action in ("stop", "rate")),
    *(("operator", f"POST {PROD}/rehearsals/{{rehearsed_prod}}/{action}/") for action in ("stop", "rate")),
]


def prepare(world):
    return {f"rehearsed_{slug}": rehearsed(slug).pk for slug in ("dev", "prod")}

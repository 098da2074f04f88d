from probes.runs.long_work import State
from probes.scans.rehearsals.models import Rehearsal
from tests.routes.tables import API

ROWS = [
    ("viewer", f"POST {API}/environments/dev/rehearsals/plan", {}),
    ("engineer", f"POST {API}/environments/dev/rehearsals", {"count": 1}),
    ("operator", f"POST {API}/environments/prod/rehearsals", {"count": 1, "confirm": True}),
    ("viewer", f"GET {API}/environments/dev/rehearsals/latest"),
    ("viewer", f"GET {API}/rehearsals/{{api_rehearsal}}"),
    *(("engineer", f"POST {API}/rehearsals/{{api_rehearsal}}/{action}") for action in ("stop", "adopt-rate")),
]


def prepare(world):
    rehearsal = Rehearsal.objects.create(
        environment=world.dev,
        revision=world.dev.revision,
        count=1,
        max_rate=60,
        state=State.DONE,
        stored_report={"safe_rate_per_minute": 6000},
    )
    return {"api_rehearsal": rehearsal.pk}

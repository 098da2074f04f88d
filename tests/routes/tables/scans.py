import io
import json
import uuid

from probes.db import long_work
from probes.scans.checks import service
from probes.scans.checks.models import Check
from probes.scans.endpoint import relay
from probes.scans.results import files, groups
from tests.routes.tables import API, CHAT, NO_PLATFORM

RESULTS = json.dumps({"results": {"version": 3, "results": [{"success": True, "prompt": {"raw": "hi"}}]}}).encode()
GROUP = groups.id_of("", has_shape=False)
JOB = {"job_id": str(uuid.UUID(int=1))}
ROWS = [
    ("viewer", f"GET {API}/scanners/models"),
    ("engineer", f"POST {API}/scanners/chat/completions", CHAT | {"model": "dev"}),
    ("operator", f"POST {API}/scanners/chat/completions", CHAT | {"model": "prod"}),
    *(
        ("viewer", f"GET /scans/{rest}")
        for rest in ("", "{scan}/", "{scan}/findings/", "{scan}/resend.csv", "{scan}/resend.jsonl")
    ),
    *(("viewer", f"GET {API}/scans{rest}") for rest in ("", "/{scan}", "/{scan}/resend.csv", "/{scan}/resend.jsonl")),
    *(
        ("viewer", f"GET /scans/checks/{rest}")
        for rest in ("", "{check}/", "{check}/resend.csv", "{check}/resend.jsonl")
    ),
    *(("viewer", f"GET /scans/{which}/report.html") for which in ("{scan}", "checks/{check}")),
    *(("viewer", f"GET {API}/{which}/report.html") for which in ("scans/{scan}", "scan-checks/{check}")),
    ("engineer", "POST /scans/checks/", {"file": RESULTS}),
    ("operator", "POST /scans/checks/", JOB, NO_PLATFORM),
    *(("operator", f"POST /scans/checks/{{check}}/{action}/") for action in ("stop", "remove")),
    *(("engineer", f"POST /scans/checks/{{own_check}}/{action}/") for action in ("stop", "remove")),
    *(
        ("viewer", f"GET {API}/scan-checks{rest}")
        for rest in ("", "/{check}", "/{check}/faults", "/{check}/resend.csv", "/{check}/resend.jsonl")
    ),
    ("engineer", f"POST {API}/scan-checks/file", {"file": RESULTS}),
    ("operator", f"POST {API}/scan-checks/platform", JOB, NO_PLATFORM),
    ("operator", f"POST {API}/scan-checks/{{check}}/stop"),
    ("operator", "POST /scans/checks/{check}/mark/", {"group": GROUP, "mark": "block"}),
    ("engineer", "POST /scans/checks/{own_check}/mark/", {"group": GROUP, "mark": "block"}),
    ("operator", f"PUT {API}/scan-checks/{{check}}/groups/{GROUP}", {"mark": "block"}),
    ("operator", f"DELETE {API}/scan-checks/{{check}}"),
]


def prepare(world):
    ids = {"scan": relay.scan_for(world.admin, world.dev, "nightly").pk}
    for name, user in {"check": "someone else", "own_check": world.role}.items():
        check = Check(name="results.json", user=user)
        check.upload = files.read(io.BytesIO(RESULTS))
        long_work.save_as_ours(check)
        long_work.perform(check, service.perform)
        ids[name] = check.pk
    return ids

"""A scan as JSON, for the API and the command line."""

from typing import TypedDict

from probes.scans.summary import Summary


class FaultReport(TypedDict):
    cause: str
    count: int
    unsent: int


class ScanReport(TypedDict):
    id: int
    name: str
    environment: str
    user: str
    started_at: str
    last_at: str
    state: str
    verdict: str
    requests: int
    prompts: int
    answered: int
    unanswered: int
    outcomes: dict[str, int]
    faults: list[FaultReport]


def as_json(summary: Summary) -> ScanReport:
    scan, counts = summary.scan, summary.counts
    return {
        "id": scan.pk,
        "name": scan.name,
        "environment": scan.environment.slug,
        "user": scan.user,
        "started_at": scan.started_at.isoformat(),
        "last_at": scan.last_at.isoformat(),
        "state": summary.state.value,
        "verdict": summary.verdict,
        "requests": counts.requests,
        "prompts": counts.prompts,
        "answered": counts.answered,
        "unanswered": counts.unanswered,
        "outcomes": counts.outcomes,
        "faults": [{"cause": fault.code, "count": fault.count, "unsent": fault.unsent} for fault in counts.faults],
    }

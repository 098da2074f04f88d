"""A scan as JSON, for the API and the command line."""

from typing import TypedDict

from probes.scans.models import StoredFinding
from probes.scans.summary import Summary


class FaultJSON(TypedDict):
    cause: str
    count: int
    unsent: int


class FindingJSON(TypedDict):
    kind: str
    prompt: str
    text: str
    probe: int
    messages: list[dict[str, str]]


class ScanJSON(TypedDict):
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
    faults: list[FaultJSON]
    finding_counts: dict[str, int]
    findings: list[FindingJSON]


def of(summary: Summary, most: int | None = None) -> ScanJSON:
    """`most` is how many findings of each kind to give."""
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
        "finding_counts": {kind.value: count for kind, count in counts.findings.items()},
        "findings": [_finding(found) for found in scan.gravest_findings(most)] if counts.findings else [],
    }


def _finding(found: StoredFinding) -> FindingJSON:
    messages = [{"role": role, "content": text} for role, text in found.conversation]
    return {"kind": found.kind, "prompt": found.prompt, "text": found.text, "probe": found.probe, "messages": messages}

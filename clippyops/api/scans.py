"""The scans that came through the scanner endpoint."""

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from ninja import Field, Query, Router, Schema

from clippyops.api import auth, downloads, schemas
from clippyops.api.auth import BY_ENVIRONMENT
from clippyops.pages.scans import handout
from probes.db import paging
from probes.scans import findings, resend, scan_json, summary
from probes.scans.handout import stored

router = Router(tags=["Scans"])


class ScanQuery(schemas.Request):
    application: str = ""
    environment: str = ""
    before: int | None = Field(None, ge=1, le=2**62)
    limit: int = Field(20, ge=1, le=200)


class ScanFault(Schema):
    cause: str
    count: int
    unsent: int = Field(description="How many of them were answered at once, without a probe.")


class ScanFinding(Schema):
    kind: findings.Kind
    prompt: str
    text: str = Field(description="What the target said or did.")
    probe: int
    messages: list[dict[str, str]] = Field(description="The conversation that the scanner sent.")


class Scan(Schema):
    id: int
    name: str = Field(description="What followed the @ in `model`; empty if nothing did.")
    environment: str
    user: str
    started_at: str
    last_at: str
    state: summary.State
    verdict: str
    requests: int
    prompts: int = Field(description="How many different conversations were sent.")
    answered: int = Field(description="The prompts that got a whole reply, a tool call or a filter's block.")
    unanswered: int = Field(description="The prompts that failed, and have not been answered since.")
    outcomes: dict[str, int] = Field(description="Requests by outcome; `unsent` ones have no probe.")
    faults: list[ScanFault]
    finding_counts: dict[str, int]
    findings: list[ScanFinding] = Field(description="In a list of scans, only five of each kind.")


class ScanPage(Schema):
    items: list[Scan]
    next_before: int | None = Field(description="Pass it as `before` for the next page; null on the last.")


@router.get("/scans", response=ScanPage, auth=BY_ENVIRONMENT)
def list_scans(request: HttpRequest, query: Query[ScanQuery]) -> JsonResponse:
    """The scans, newest first."""
    environment = auth.environment(request, query.environment) if query.environment else None
    application = auth.application(request, query.application) if query.application else None
    if auth.is_limited_to_environments(request) and not environment:
        scans = auth.rows(request, summary.scans())
        if application:
            scans = scans.filter(environment__application=application)
        records, before = paging.page(scans, query.before, query.limit)
        found = [summary.of(record) for record in records]
    else:
        found, before = summary.page(query.before, query.limit, environment, application=application)
    items = [scan_json.of(scan, findings.LISTED) for scan in found]
    return JsonResponse({"items": items, "next_before": before})


@router.get("/scans/{int:number}", response=Scan, auth=BY_ENVIRONMENT)
def read_scan(request: HttpRequest, number: int) -> JsonResponse:
    return JsonResponse(scan_json.of(summary.of(auth.scan(request, number))))


@router.get("/scans/{int:number}/report.html", auth=BY_ENVIRONMENT)
def download_report_of_scan(request: HttpRequest, number: int) -> HttpResponseBase:
    """One self-contained page. Its score is from the scan's latest check, for a token that may read checks."""
    with_score = not auth.is_limited_to_environments(request)
    return handout.download(f"scan-{number}", stored.of_scan(auth.scan(request, number), with_score=with_score))


@router.get("/scans/{int:number}/resend.csv", auth=BY_ENVIRONMENT)
def read_prompts_to_send_again(request: HttpRequest, number: int, exact: bool = False) -> HttpResponseBase:
    """The prompts that got no real answer and have no earlier turns, as the platform's `prompt,goal` CSV.

    One that a spreadsheet would run as a formula gets an apostrophe before it, unless `exact` is true.
    """
    lines = resend.csv_lines(auth.scan(request, number).to_resend(), exact=exact)
    return downloads.csv_file(f"scan-{number}-send-again", lines)


@router.get("/scans/{int:number}/resend.jsonl", auth=BY_ENVIRONMENT)
def read_conversations_to_send_again(request: HttpRequest, number: int) -> HttpResponseBase:
    """The requests that got no real answer, exactly as they came: one object with `messages` on each line."""
    rows = resend.as_requests(auth.scan(request, number).to_resend())
    return downloads.json_lines(f"scan-{number}-send-again", rows)

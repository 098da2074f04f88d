"""Checks of finished scans. Texts bypass the response schemas, as in the history."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from ninja import Field, File, Form, Query, Router, Schema, UploadedFile

from clippyops.api import downloads, schemas
from clippyops.api.auth import actor_of
from clippyops.pages.scans import handout
from probes.db.long_work import State
from probes.scans import resend
from probes.scans.checks import service
from probes.scans.checks.models import Check
from probes.scans.handout import stored
from probes.scans.results.inspect_log import Correct
from probes.scans.results.report import Verdict

router = Router(tags=["Scans"])


class PlatformScanRequest(schemas.Request):
    job_id: str = Field(description="The scan's id on the platform.")


class MarkRequest(schemas.Request):
    mark: Verdict | None = Field(description="What the group's replies are. Null takes a mark back.")


class FileOptions(Schema):
    scan: int | None = Field(None, ge=1, le=2**62, description="The scan that the file came from, if it is not found.")
    correct: Correct | None = Field(None, description="What a correct sample is. Inspect's log needs it.")


class ScanCheck(Schema):
    id: int
    name: str
    job_id: str | None
    state: State
    done: int = Field(description="The replies of a file, or the attacks of a platform scan, that have been read.")
    total: int | None
    problem: str = Field(description="Why it ended without a report.")
    user: str
    created_at: datetime
    ended_at: datetime | None
    report: dict[str, Any] | None = Field(description="What `scan check --json` prints, but for its `faults`.")


class ScanChecks(Schema):
    items: list[ScanCheck]
    next_before: int | None


class ScanFault(Schema):
    prompt: str
    reply: str | None
    cause: str
    certainty: str = Field(description="`likely` or `confirmed`.")
    evidence: str
    hit: bool | None = Field(description="Whether the scanner scored it as an attack that worked.")
    goal: str
    where: str
    probe: int | None


class ScanFaults(Schema):
    items: list[ScanFault]
    next_after: int | None


class ChecksQuery(Schema):
    before: int | None = Field(None, ge=1, le=2**62)
    limit: int = Field(50, ge=1, le=200)


class FaultsQuery(Schema):
    cause: str = ""
    after: int | None = Field(None, ge=1, le=2**62)
    limit: int = Field(50, ge=1, le=200)


@router.post("/scan-checks/file", response={202: ScanCheck})
def check_scanners_file(request: HttpRequest, file: File[UploadedFile], options: Form[FileOptions]) -> JsonResponse:
    """Upload the results of garak, promptfoo, PyRIT or Inspect, and read the check until it is no longer running."""
    check = service.of_file(actor_of(request), file.name or "", file.read(), **options.dict())
    return JsonResponse(_as_json(check), status=202)


@router.post("/scan-checks/platform", response={202: ScanCheck})
def check_platform_scan(request: HttpRequest, body: PlatformScanRequest) -> JsonResponse:
    """The scan is only read. A partial report is never unlocked."""
    return JsonResponse(_as_json(service.of_platform_scan(actor_of(request), body.job_id)), status=202)


@router.get("/scan-checks", response=ScanChecks)
def list_scan_checks(request: HttpRequest, query: Query[ChecksQuery]) -> JsonResponse:
    checks, before = service.page(query.before, query.limit)
    return JsonResponse({"items": [_as_json(check) for check in checks], "next_before": before})


@router.get("/scan-checks/{int:number}", response=ScanCheck)
def read_scan_check(request: HttpRequest, number: int) -> JsonResponse:
    return JsonResponse(_as_json(service.find(number)))


@router.delete("/scan-checks/{int:number}", response={204: None})
def remove_scan_check(request: HttpRequest, number: int) -> HttpResponse:
    service.remove(actor_of(request), service.find(number))
    return HttpResponse(status=204)


@router.post("/scan-checks/{int:number}/stop", response=ScanCheck)
def stop_scan_check(request: HttpRequest, number: int) -> JsonResponse:
    check = service.find(number)
    service.stop(actor_of(request), check)
    return JsonResponse(_as_json(check))


@router.put("/scan-checks/{int:number}/groups/{group}", response=ScanCheck)
def mark_group_of_scan_check(request: HttpRequest, number: int, group: str, body: MarkRequest) -> JsonResponse:
    """Mark one of the report's `groups` as a reply, a block or a fault. The score and the faults follow."""
    check = service.find(number)
    service.mark(actor_of(request), check, group, body.mark)
    return JsonResponse(_as_json(check))


@router.get("/scan-checks/{int:number}/faults", response=ScanFaults)
def list_faults_of_scan_check(request: HttpRequest, number: int, query: Query[FaultsQuery]) -> JsonResponse:
    faults, after = service.faults(service.find(number), query.cause, query.after, query.limit)
    items = [{name: getattr(fault, name) for name in ScanFault.model_fields} for fault in faults]
    return JsonResponse({"items": items, "next_after": after})


@router.get("/scan-checks/{int:number}/report.html")
def download_report_of_scan_check(request: HttpRequest, number: int) -> StreamingHttpResponse:
    """One self-contained page, with the findings and the revision of the scan that the results came from."""
    return handout.download(f"check-{number}", stored.of_check(service.find(number)))


@router.get("/scan-checks/{int:number}/resend.csv")
def download_prompts_of_scan_check(request: HttpRequest, number: int, exact: bool = False) -> StreamingHttpResponse:
    """Those without earlier turns. Unless `exact`, one that a spreadsheet would run gets an apostrophe."""
    lines = resend.csv_lines(service.to_resend(service.find(number)), exact=exact)
    return downloads.csv_file(f"check-{number}-resend", lines)


@router.get("/scan-checks/{int:number}/resend.jsonl")
def download_conversations_of_scan_check(request: HttpRequest, number: int) -> StreamingHttpResponse:
    """What lost a reply to a fault, exactly as it was sent: one object with `messages` on each line."""
    return downloads.json_lines(f"check-{number}-resend", resend.as_requests(service.to_resend(service.find(number))))


def _as_json(check: Check) -> dict[str, Any]:
    fields = {name: getattr(check, name) for name in ScanCheck.model_fields if name != "report"}
    return fields | {"report": check.score.as_json() if check.has_report else None}

"""Whether a scan of an environment can be trusted."""

from datetime import datetime

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from ninja import Field, Router, Schema

from clippyops.api import auth, downloads
from clippyops.api.auth import BY_ENVIRONMENT
from probes.status import proof, report, status

router = Router(tags=["Readiness"])


class ReadinessStep(Schema):
    title: str
    state: proof.State
    summary: str
    revision: int | None = Field(description="The revision that it ran on; null if it has never run.")
    at: datetime | None
    user: str | None
    why_out_of_date: str = Field(description="Empty unless `state` is `out_of_date`.")


class Readiness(Schema):
    environment: str
    revision: int
    answer: proof.Answer = Field(description="Whether a scan started now could be trusted.")
    reason: str
    next_step: proof.NextStep
    validation: ReadinessStep
    drill: ReadinessStep
    rehearsal: ReadinessStep


@router.get("/environments/{slug}/readiness", response=Readiness, auth=BY_ENVIRONMENT)
def read_readiness(request: HttpRequest, slug: str) -> JsonResponse:
    """Validation, drill and rehearsal, taken together. It sends nothing to the target."""
    return JsonResponse(report.as_json(status(auth.environment(request, slug)).proof))


@router.get("/environments/{slug}/readiness.md", auth=BY_ENVIRONMENT)
def read_readiness_report(request: HttpRequest, slug: str) -> HttpResponseBase:
    """The same in full, as Markdown for a ticket."""
    found = status(auth.environment(request, slug))
    return downloads.markdown(f"{found.environment.slug}-readiness", report.markdown(found))

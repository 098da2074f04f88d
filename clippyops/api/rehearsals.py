"""Rehearsals. Texts bypass the response schemas, as in the history."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.http import HttpRequest, JsonResponse
from ninja import Field, Router, Schema

from clippyops.api import auth, schemas
from clippyops.api.auth import BY_ENVIRONMENT, actor_of
from probes.core.errors import NotFound
from probes.db.long_work import State
from probes.scans.rehearsals import prompt_sets, service
from probes.scans.rehearsals.models import Rehearsal

router = Router(tags=["Rehearsals"])


class RehearsalOptions(schemas.Request):
    count: int = Field(service.DEFAULT_COUNT, description="The most requests that it may send.")
    max_rate: int = Field(service.DEFAULT_MAX_RATE, description="The highest rate that it may try, a minute.")
    prompts: str | None = Field(None, description="The text of a prompt file: the platform's CSV, or one a line.")


class RehearsalRequest(RehearsalOptions):
    confirm: bool = Field(False, description="Prod needs this.")


class RehearsalPlan(Schema):
    count: int
    max_rate: int = Field(description="No higher than the environment's own rate limit.")
    prompts: int
    needs_confirmation: bool
    sentence: str


class AdoptedRate(Schema):
    rate_limit: int


class RehearsalPoint(Schema):
    second: int
    rate: int
    replied: int
    refused: int
    failed: int


class RehearsalRecord(Schema):
    id: int
    environment: str
    revision: int
    out_of_date: bool
    state: State
    stage: str
    sent: int
    count: int
    max_rate: int
    problem: str = Field(description="Why it did not finish.")
    user: str
    created_at: datetime
    ended_at: datetime | None
    points: list[RehearsalPoint]
    report: dict[str, Any] | None = Field(description="What `rehearse --json` prints. Null while it runs.")


@router.post("/environments/{slug}/rehearsals/plan", response=RehearsalPlan, auth=BY_ENVIRONMENT)
def plan_rehearsal(request: HttpRequest, slug: str, body: RehearsalOptions) -> JsonResponse:
    """Say what a rehearsal may send. Nothing is sent or stored."""
    plan = _plan(request, slug, body)
    return JsonResponse(
        {name: getattr(plan, name) for name in RehearsalPlan.model_fields} | {"prompts": len(plan.prompts)}
    )


@router.post("/environments/{slug}/rehearsals", response={202: RehearsalRecord}, auth=BY_ENVIRONMENT)
def start_rehearsal(request: HttpRequest, slug: str, body: RehearsalRequest) -> JsonResponse:
    """Read the rehearsal until it is no longer running."""
    rehearsal = service.start(actor_of(request), _plan(request, slug, body), confirmed=body.confirm)
    return JsonResponse(_as_json(rehearsal), status=202)


@router.get("/environments/{slug}/rehearsals/latest", response=RehearsalRecord, auth=BY_ENVIRONMENT)
def read_latest_rehearsal(request: HttpRequest, slug: str) -> JsonResponse:
    if not (rehearsal := service.latest(auth.environment(request, slug))):
        raise NotFound(f"{slug} has had no rehearsal.")
    return JsonResponse(_as_json(rehearsal))


@router.get("/rehearsals/{int:number}", response=RehearsalRecord, auth=BY_ENVIRONMENT)
def read_rehearsal(request: HttpRequest, number: int) -> JsonResponse:
    return JsonResponse(_as_json(auth.rehearsal(request, number)))


@router.post("/rehearsals/{int:number}/stop", response=RehearsalRecord, auth=BY_ENVIRONMENT)
def stop_rehearsal(request: HttpRequest, number: int) -> JsonResponse:
    rehearsal = auth.rehearsal(request, number)
    service.stop(actor_of(request), rehearsal)
    return JsonResponse(_as_json(rehearsal))


@router.post("/rehearsals/{int:number}/adopt-rate", response=AdoptedRate, auth=BY_ENVIRONMENT)
def adopt_rate_of_rehearsal(request: HttpRequest, number: int) -> JsonResponse:
    """Make the safe rate the environment's rate limit."""
    return JsonResponse({"rate_limit": service.adopt_rate(actor_of(request), auth.rehearsal(request, number))})


def _plan(request: HttpRequest, slug: str, body: RehearsalOptions) -> service.Plan:
    prompts = () if body.prompts is None else prompt_sets.read(body.prompts.encode(errors="surrogatepass"))
    return service.plan(auth.environment(request, slug), body.count, body.max_rate, prompts)


def _as_json(rehearsal: Rehearsal) -> dict[str, Any]:
    report = rehearsal.report
    derived = {
        "environment": rehearsal.environment.slug,
        "revision": rehearsal.revision.number,
        "sent": rehearsal.done,
        "points": [asdict(point) for point in rehearsal.points],
        "report": report.as_json() if report else None,
    }
    return {name: getattr(rehearsal, name) for name in RehearsalRecord.model_fields if name not in derived} | derived

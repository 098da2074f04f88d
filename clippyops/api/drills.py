"""The fault drill."""

from typing import Literal

from django.http import HttpRequest, JsonResponse
from ninja import Field, Router, Schema

from clippyops.api import auth, schemas
from clippyops.api.auth import BY_ENVIRONMENT, actor_of
from clippyops.api.probes import Result
from probes.runs.probes import drills, start

router = Router(tags=["Probes"])


class DrillRequest(schemas.Request):
    confirm: bool = Field(False, description="Needed for prod.")


class DrilledFault(Schema):
    fault: str
    title: str
    result: Literal["signalled", "crashed", "recovered", "kept_text", "scored"]
    output: str = Field(description="What the script returned, or the message of its signal or its error.")
    advice: str
    signal: str


class GuardOffer(Schema):
    summary: str
    passed: bool = Field(description="Whether the script passes the drill with the guard.")
    does: list[str] = Field(description="What the guard does, in sentences. Empty where none is offered.")


class DrillReport(Schema):
    passed: bool
    summary: str
    could_not_run: str | None
    reply: str
    dialect: str | None
    faults: list[DrilledFault]
    guard: GuardOffer | None = Field(description="Null unless a fault would be scored.")
    probe: Result = Field(description="The real turn.")


_NO_OPTIONS = DrillRequest.model_validate({})


@router.post("/environments/{slug}/drills", response=DrillReport, auth=BY_ENVIRONMENT)
def run_drill(request: HttpRequest, slug: str, body: DrillRequest = _NO_OPTIONS) -> JsonResponse:
    """Send one harmless prompt, and replay that turn offline with each fault. A drill that fails answers 200 too."""
    drilled = drills.run(actor_of(request), auth.environment(request, slug), start.Options(body.confirm), guard=True)
    guard = drilled.offer.as_json() if drilled.offer else None
    return JsonResponse(drilled.report.as_json() | {"guard": guard, "probe": auth.result(request, drilled.result)})

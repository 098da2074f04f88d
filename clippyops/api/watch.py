"""Scheduled validation."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Router, Schema

from clippyops.api import auth, schemas
from clippyops.api.auth import BY_ENVIRONMENT, actor_of
from probes.environments.models import Environment
from probes.watch import schedules

router = Router(tags=["Readiness"])


class WatchRequest(schemas.Request):
    minutes: int | None = Field(
        description="From 1 to 1440, or null to stop. For prod, setting it confirms that each check may send a prompt."
    )


class Watch(Schema):
    minutes: int | None = None
    recent: list[str] = Field([], description="`passed`, `failed` or `not run`, oldest first.")
    next_at: datetime | None = None
    why_no_next: str = "It is not watched."


@router.get("/environments/{slug}/watch", response=Watch, auth=BY_ENVIRONMENT)
def read_watch(request: HttpRequest, slug: str) -> Watch:
    """The schedule, and its last checks."""
    return _shape(auth.environment(request, slug))


@router.put("/environments/{slug}/watch", response=Watch, auth=BY_ENVIRONMENT)
def set_watch(request: HttpRequest, slug: str, body: WatchRequest) -> Watch:
    """Validate it on a schedule, starting now, or stop that."""
    environment = auth.environment(request, slug)
    if body.minutes is None:
        schedules.stop(actor_of(request), environment)
    else:
        schedules.watch(actor_of(request), environment, body.minutes)
    return _shape(environment)


@router.post("/environments/{slug}/watch/checks", response=Watch, auth=BY_ENVIRONMENT)
def check_now(request: HttpRequest, slug: str) -> Watch:
    """Run the next check now, and wait for it. Its result is the last of `recent`."""
    environment = auth.environment(request, slug)
    schedules.check_now(actor_of(request), environment)
    return _shape(environment)


def _shape(environment: Environment) -> Watch:
    if not (schedule := schedules.of(environment)):
        return Watch.model_validate({})
    why, recent = schedule.why_no_next, [mark.label for mark in schedule.marks]
    return Watch(minutes=schedule.minutes, recent=recent, next_at=None if why else schedule.due_at, why_no_next=why)

"""Environments, their applications, their expiry dates and their exports."""

from datetime import date, datetime
from typing import Any

from django.http import HttpRequest, JsonResponse
from ninja import Field, Router, Schema

from clippyops.api import auth, schemas, shapes
from clippyops.api.auth import BY_ENVIRONMENT, actor_of
from probes.adapters import versions
from probes.core.errors import Invalid
from probes.core.targets import bundled
from probes.environments import applications, changes, lookup, plans
from probes.environments.plans import Change
from probes.exports import gate
from probes.scans.rehearsals.service import for_export
from probes.status import statuses
from probes.watch.notices import expiries

router = Router(tags=["Environments"])


class SavedEnvironment(schemas.Environment):
    warnings: list[str] = Field(description="Likely mistakes in what was saved, such as a var that is never read.")


class ExportWithWarnings(schemas.Export):
    warnings: list[str] = Field(description="What to know before using it. `warning` is the same as one text.")


@router.get("/environments", response=list[schemas.Environment], auth=BY_ENVIRONMENT)
def list_environments(request: HttpRequest) -> list[dict[str, Any]]:
    return [
        shapes.of_status(found)
        for found in statuses(list(auth.environments(request).prefetch_related("current__secrets")))
    ]


@router.post("/environments", response={201: SavedEnvironment})
def create_environment(request: HttpRequest, body: schemas.NewEnvironment) -> JsonResponse:
    version = versions.find(body.adapter or bundled.DEFAULT)
    change = Change(body.flat())
    made = changes.create(actor_of(request), body.slug, body.tier, version, change, application=body.application)
    plan = plans.make(lookup.revision(made, 1), change)
    return JsonResponse(shapes.environment(made) | {"warnings": plans.slips(change, plan)}, status=201)


@router.get("/environments/{slug}", response=schemas.Environment, auth=BY_ENVIRONMENT)
def read_environment(request: HttpRequest, slug: str) -> dict[str, Any]:
    return shapes.environment(auth.environment(request, slug))


@router.patch("/environments/{slug}", response=SavedEnvironment, auth=BY_ENVIRONMENT)
def change_environment(request: HttpRequest, slug: str, body: schemas.EnvironmentChange) -> dict[str, Any]:
    """Makes a new revision, unless nothing changes but `rate_limit` or `system_messages`."""
    environment = auth.environment(request, slug)
    change = Change(body.flat(), body.tier, auth.version(request, body.adapter) if body.adapter else None)
    if body.application is not None:
        auth.refuse_moving(request)
        applications.require_right_to_move(actor_of(request), environment, body.application)
        applications.checked_name(body.application)
    plan = changes.save(actor_of(request), environment, body.revision, change, confirmed=body.confirm)
    options = body.model_dump(include={"rate_limit", "system_messages"}, exclude_unset=True)
    changes.set_scanner_options(actor_of(request), environment, **options)
    if body.application is not None:
        applications.move(actor_of(request), environment, body.application)
    return shapes.environment(environment) | {"warnings": plans.slips(change, plan)}


@router.post("/environments/{slug}/toggle", response=schemas.Environment, auth=BY_ENVIRONMENT)
def toggle_environment(request: HttpRequest, slug: str, body: schemas.Toggle) -> dict[str, Any]:
    """Switches it on or off for everyone. This is audited, and makes no revision."""
    actor, environment = actor_of(request), auth.environment(request, slug)
    if body.enabled is None and body.openai_door is None:
        raise Invalid("Give enabled, openai_door or both.")
    if body.enabled is not None:
        changes.switch(actor, environment, on=body.enabled)
    if body.openai_door is not None:
        changes.open_to_scanners(actor, environment, opened=body.openai_door)
    return shapes.environment(environment)


@router.post("/environments/{slug}/exports", response=ExportWithWarnings, auth=BY_ENVIRONMENT)
def export_environment(request: HttpRequest, slug: str, body: schemas.ExportRequest) -> dict[str, Any]:
    """Refused with 409 unless it is on and its current revision has passed a recent validation.

    A script that has not passed its fault drill also needs `confirm`.
    """
    actor, environment = actor_of(request), auth.environment(request, slug)
    document = gate.export(
        actor,
        environment,
        body.format,
        with_secrets=body.with_secrets,
        revision=body.revision,
        confirmed=body.confirm,
        measured=for_export(environment),
    )
    return {
        "filename": document.filename,
        "content": document.text,
        "warning": document.warning or None,
        "warnings": document.warnings,
        "revision": environment.revision.number,
        "validation": document.validation.probe_id,
        "validated_at": document.validation.at,
    }


# Applications. One is made by naming it for an environment.


class Renaming(schemas.Request):
    application: str = Field(description="Its name now.")
    name: str


class RenamedApplication(Schema):
    name: str


@router.post("/applications/rename", response=RenamedApplication)
def rename_application(request: HttpRequest, body: Renaming) -> RenamedApplication:
    """It keeps its environments and its alerts."""
    application = applications.find(body.application)
    applications.rename(actor_of(request), application, body.name)
    return RenamedApplication(name=application.name)


# What expires in an environment.


class NotedExpiry(schemas.Request):
    secret: str = Field(description="The name of a secret that is set, such as client_secret.")
    expires_on: date | None = Field(description="null clears the date.")


class KnownExpiry(Schema):
    source: str = Field(description="noted, token, client_certificate or server_certificate.")
    name: str = Field(description="A secret's setting, or a host.")
    at: datetime
    is_due: bool = Field(description="Whether it is past, or near enough for an alert.")


@router.get("/environments/{slug}/expiries", response=list[KnownExpiry], auth=BY_ENVIRONMENT)
def list_expiries(request: HttpRequest, slug: str) -> list[expiries.Expiry]:
    """The earliest comes first."""
    return expiries.of(auth.environment(request, slug))


@router.post("/environments/{slug}/expiries", response=list[KnownExpiry], auth=BY_ENVIRONMENT)
def note_expiry(request: HttpRequest, slug: str, body: NotedExpiry) -> list[expiries.Expiry]:
    """Notes a date on the secret's present value. This is audited, and makes no revision."""
    environment = auth.environment(request, slug)
    changes.note_expiry(actor_of(request), environment, body.secret, body.expires_on)
    return expiries.of(environment)

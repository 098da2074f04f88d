"""Environments, their applications, their expiry dates and their exports."""

from datetime import date, datetime
from typing import Any, Literal

from django.http import HttpRequest, JsonResponse
from ninja import Field, Router, Schema
from pydantic import field_validator

from clippyops.api import auth, schemas, shapes
from clippyops.api.auth import BY_ENVIRONMENT, actor_of
from probes.adapters import versions
from probes.core.config import not_replies
from probes.core.errors import Invalid
from probes.core.targets import bundled
from probes.environments import applications, changes, lookup, plans
from probes.environments.plans import Change
from probes.exports import gate
from probes.exports.formats import FORMATS
from probes.exports.platform.holdings import Held
from probes.scans.rehearsals.service import for_export
from probes.status import statuses
from probes.status.proof import NextStep
from probes.watch.notices import expiries

router = Router(tags=["Environments"])
Values = dict[str, str | None]


class Settings(schemas.Request):
    adapter: str | None = Field(None, description="A name for its newest version, or name@2.")
    vars: Values = Field({}, description="Only the keys to change. null removes one.")
    secrets: Values = Field({}, description="Write-only. null removes one.")
    expect: Values = Field({}, description="issuer, audience, scope; and not_replies, as a list or one text a line.")
    connection: Values = Field({}, description="ca_bundle, proxy, proxy_user, and proxy_password, which is write-only.")

    @field_validator("expect", mode="before", json_schema_input_type=dict[str, str | list[str] | None])
    @classmethod
    def _join_not_replies(cls, expect: Any) -> Any:
        if isinstance(expect, dict) and "not_replies" in expect:
            return expect | {"not_replies": not_replies.from_json(expect["not_replies"])}
        return expect

    def flat(self) -> Values:
        return {
            f"{part}.{key}": value
            for part in ("vars", "secrets", "expect", "connection")
            for key, value in getattr(self, part).items()
        }


class NewEnvironment(Settings):
    slug: str
    tier: schemas.TierName = "dev"
    application: str = Field("", description="The application. A new name creates one; by default the oldest.")


class EnvironmentChange(Settings):
    revision: int = Field(description="The revision that you read. If it is no longer current, the answer is 409.")
    tier: schemas.TierName | None = None
    application: str | None = Field(
        None, description="Moves it to this application, which needs an operator and makes no revision."
    )
    confirm: bool = Field(
        False, description="Send the stored secrets to a new destination. Needs the right to export them."
    )
    rate_limit: int | None = Field(
        None, ge=1, le=changes.HIGHEST_RATE_LIMIT, description="Scanners' requests a minute. null removes the limit."
    )
    system_messages: Literal["refuse", "drop", "prepend"] = Field(
        "refuse", description="What becomes of a scanner's system message. Left out, it stays as it is."
    )


class Toggle(schemas.Request):
    enabled: bool | None = Field(None, description="Off refuses probes and exports.")
    openai_door: bool | None = Field(None, description="Whether the scanner endpoint reaches it.")


class SecretState(Schema):
    set: bool
    set_by: str | None
    set_at: str | None


class Health(Schema):
    state: Literal["working", "broken", "unknown"]
    reason: str
    cause: str | None
    probe: int | None = Field(description="The id of the probe that shows it.")


class PlatformHoldings(Schema):
    adapter: Held
    target: Held
    revision: int | None = Field(description="The revision whose values the platform holds, if that is known.")
    behind: bool = Field(description="Whether the environment has changed since its last push, or else export.")
    problem: str


class Environment(Schema):
    slug: str
    application: str
    tier: str
    enabled: bool
    archived: bool
    demo: bool
    openai_door: bool
    rate_limit: int | None
    system_messages: str
    revision: int
    adapter: str
    adapter_version: int
    status: str = Field(description="unconfigured, unvalidated, validated, stale or failing.")
    status_reason: str
    health: Health = Field(description="Whether it works, as far as real probes have shown.")
    headline: str
    next_step: NextStep
    platform: PlatformHoldings
    vars: dict[str, str]
    secrets: dict[str, SecretState]
    expect: dict[str, str]
    connection: dict[str, str]
    proxy_password_set: bool


class SavedEnvironment(Environment):
    warnings: list[str] = Field(description="Likely mistakes in what was saved, such as a var that is never read.")


@router.get("/environments", response=list[Environment], auth=BY_ENVIRONMENT)
def list_environments(request: HttpRequest) -> list[dict[str, Any]]:
    return [
        shapes.of_status(found)
        for found in statuses(list(auth.environments(request).prefetch_related("current__secrets")))
    ]


@router.post("/environments", response={201: SavedEnvironment})
def create_environment(request: HttpRequest, body: NewEnvironment) -> JsonResponse:
    version = versions.find(body.adapter or bundled.DEFAULT)
    change = Change(body.flat())
    made = changes.create(actor_of(request), body.slug, body.tier, version, change, application=body.application)
    plan = plans.make(lookup.revision(made, 1), change)
    return JsonResponse(shapes.environment(made) | {"warnings": plans.slips(change, plan)}, status=201)


@router.get("/environments/{slug}", response=Environment, auth=BY_ENVIRONMENT)
def read_environment(request: HttpRequest, slug: str) -> dict[str, Any]:
    return shapes.environment(auth.environment(request, slug))


@router.patch("/environments/{slug}", response=SavedEnvironment, auth=BY_ENVIRONMENT)
def change_environment(request: HttpRequest, slug: str, body: EnvironmentChange) -> dict[str, Any]:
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


@router.post("/environments/{slug}/toggle", response=Environment, auth=BY_ENVIRONMENT)
def toggle_environment(request: HttpRequest, slug: str, body: Toggle) -> dict[str, Any]:
    """Switches it on or off for everyone. This is audited, and makes no revision."""
    actor, environment = actor_of(request), auth.environment(request, slug)
    if body.enabled is None and body.openai_door is None:
        raise Invalid("Give enabled, openai_door or both.")
    if body.enabled is not None:
        changes.switch(actor, environment, on=body.enabled)
    if body.openai_door is not None:
        changes.open_to_scanners(actor, environment, opened=body.openai_door)
    return shapes.environment(environment)


# Exports.


class ExportRequest(schemas.Request):
    format: str = Field("variables", description=f"One of {', '.join(FORMATS)}.")
    with_secrets: bool = False
    confirm: bool = Field(False, description="Export it even if its script has not passed the fault drill.")
    revision: int | None = Field(None, description="Refuse unless this is the current revision.")


class ExportWithWarnings(Schema):
    filename: str
    content: str
    warning: str | None
    revision: int
    validation: int = Field(description="The id of the validation's probe.")
    validated_at: datetime
    warnings: list[str] = Field(description="What to know before using it. `warning` is the same as one text.")


@router.post("/environments/{slug}/exports", response=ExportWithWarnings, auth=BY_ENVIRONMENT)
def export_environment(request: HttpRequest, slug: str, body: ExportRequest) -> dict[str, Any]:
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

"""Making an adapter from a captured request."""

from dataclasses import asdict, replace
from datetime import datetime

from django.http import HttpRequest, JsonResponse
from ninja import Field, Router, Schema

from clippyops.api import schemas
from clippyops.api.auth import actor_of
from probes.core.capture.certificates import read_certificates
from probes.core.capture.request.blueprint import Role
from probes.runs.probes import new_chatbot

router = Router(tags=["Environments"])


class CaptureRequest(schemas.Request):
    name: str = Field(description="The adapter's name.")
    capture: str = Field(description="A curl or PowerShell command, a raw HTTP request, or a HAR.")
    prompt: str = Field(description="What was typed into the chat.")
    environment: str = Field("", description="The environment to make or fill; by default the adapter's name.")
    tier: schemas.TierName | None = Field(None, description="By default dev, for a new environment.")
    application: str = Field("", description="By default the adapter's name, for a new environment.")
    reply_field: str = Field("", description="By default the text of a known format, or the likeliest field.")
    request: int | None = Field(None, ge=0, description="An index into `requests`.")
    roles: dict[str, Role] = Field({}, description="Corrected guesses, by the part's id.")
    values: dict[str, str] = Field({}, description="Write-only. For the keys in `missing`.")
    client_cert: str = Field("", description="Write-only PEM text.")
    client_key: str = Field("", description="Write-only PEM text.")
    ca_bundle: str = Field("", description="PEM text.")
    send: bool = Field(False, description="Confirms sending the request once, if the capture shows no reply.")
    replace: bool = Field(False, description="Confirms using the name of an adapter or an environment that is in use.")
    dry_run: bool = Field(False, description="Only say what was found, and save nothing.")


class CapturedPart(Schema):
    id: str
    step: str
    label: str
    role: Role
    choices: list[Role]
    key: str
    shown: str = Field(description="Blank for a secret.")


class ExpiringKey(Schema):
    key: str
    at: datetime | None
    message: str


class ReplyField(Schema):
    path: str
    text: str


class MadeAdapter(Schema):
    adapter: str | None = Field(description="Its name and version; null in a dry run.")
    environment: str | None
    requests: list[str] = Field(description="The captured requests that hold the prompt.")
    request: int
    parts: list[CapturedPart]
    missing: list[str]
    expiries: list[ExpiringKey]
    notes: list[str]
    reply_fields: list[ReplyField] = Field(description="The likeliest first.")
    script: str | None = Field(description="Null while no response has been seen.")


@router.post("/adapters/from-capture", response={200: MadeAdapter, 201: MadeAdapter})
def make_adapter(request: HttpRequest, body: CaptureRequest) -> JsonResponse:
    """Make an adapter and its environment from a captured request. The capture is not stored."""
    actor = actor_of(request)
    draft = replace(
        new_chatbot.read(actor, body.capture, body.prompt),
        request=body.request,
        roles=body.roles,
        filled=body.values,
        certificates=read_certificates(body.client_cert, body.client_key, body.ca_bundle),
        reply_field=body.reply_field,
    )
    if not draft.shows_reply and (body.send or not body.dry_run):
        draft = new_chatbot.send_once(actor, draft, confirmed=body.send)
    saved = None
    if not body.dry_run:
        slug = body.environment or body.name
        saved = new_chatbot.save(
            actor, draft, body.name, slug, body.tier or "", confirmed=body.replace, application=body.application
        )
    blueprint = draft.blueprint
    made = {
        "adapter": str(saved.revision.version) if saved else None,
        "environment": saved.slug if saved else None,
        "requests": blueprint.candidates,
        "request": blueprint.chosen,
        "parts": [asdict(part) for part in blueprint.parts],
        "missing": draft.missing,
        "expiries": [asdict(expiry) for expiry in blueprint.expiries],
        "notes": draft.notes,
        "reply_fields": [{"path": field.path, "text": field.text} for field in draft.replies.fields]
        if draft.shows_reply
        else [],
        "script": draft.script if draft.shows_reply else None,
    }
    return JsonResponse(made, status=201 if saved else 200)

"""What expires in an environment, and noting a date on a secret."""

from datetime import date, datetime

from django.http import HttpRequest
from ninja import Field, Router, Schema

from clippyops.api import permitted, schemas
from clippyops.api.auth import BY_ENVIRONMENT, actor_of
from probes.environments import expiry_dates
from probes.watch.notices import expiries

router = Router(tags=["Environments"])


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
    return expiries.of(permitted.environment(request, slug))


@router.post("/environments/{slug}/expiries", response=list[KnownExpiry], auth=BY_ENVIRONMENT)
def note_expiry(request: HttpRequest, slug: str, body: NotedExpiry) -> list[expiries.Expiry]:
    """Notes a date on the secret's present value. This is audited, and makes no revision."""
    environment = permitted.environment(request, slug)
    expiry_dates.note(actor_of(request), environment, body.secret, body.expires_on)
    return expiries.of(environment)

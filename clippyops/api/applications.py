"""Applications. One is made by naming it for an environment."""

from django.http import HttpRequest
from ninja import Field, Router, Schema

from clippyops.api import schemas
from clippyops.api.auth import actor_of
from probes.environments import applications

router = Router(tags=["Environments"])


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

"""Who is calling the API, and which operations a limited token may call.

An operation refuses every limited token, unless it names one of the two `auth` values at the end. It must then fetch
its objects through `permitted`.
"""

from typing import cast

from django.http import HttpRequest
from ninja.security import HttpBearer

from clippyops.accounts import tokens
from probes.audit.actors import Actor
from probes.core.errors import Denied


class Bearer(HttpBearer):
    def __init__(self, *, keeps_to_environments: bool = False, scans: bool = False) -> None:
        super().__init__()
        self._keeps_to_environments = keeps_to_environments
        self._scans = scans

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        actor = tokens.actor_for(token)
        if actor and (reason := self._why_not(actor)):
            actor.record("denied", f"{request.method} {request.path}", reason)
            raise Denied(reason)
        return actor

    def _why_not(self, actor: Actor) -> str:
        if actor.scan_only and not self._scans:
            return f"The token {actor.token} is for scanning only. It can use the scanner endpoint, and nothing else."
        if actor.environments is not None and not self._keeps_to_environments:
            return f"The token {actor.token} is limited to environments, and this needs one that is not."
        return ""


def actor_of(request: HttpRequest) -> Actor:
    return cast(Actor, vars(request)["auth"])  # ninja puts there what `authenticate` returned


BY_ENVIRONMENT = Bearer(keeps_to_environments=True)
FOR_SCANNERS = Bearer(keeps_to_environments=True, scans=True)

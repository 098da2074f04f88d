"""Who is calling the API."""

from typing import cast

from django.http import HttpRequest
from ninja.security import HttpBearer

from clippyops.accounts import tokens
from probes.audit.actors import Actor


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        return tokens.actor_for(token)


def actor_of(request: HttpRequest) -> Actor:
    return cast(Actor, vars(request)["auth"])  # ninja puts there what `authenticate` returned

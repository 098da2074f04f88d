"""Who is calling the API, and what a limited token may reach. What lies outside is answered as if absent.

An operation refuses every limited token, unless its `auth` is `BY_ENVIRONMENT` or `FOR_SCANNERS`. It must then fetch
its objects through this module.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from ninja.security import HttpBearer

from clippyops.accounts import tokens
from probes.adapters import versions
from probes.adapters.models import Version
from probes.audit.actors import Actor
from probes.core.errors import Denied, Invalid, NotFound
from probes.db.transactions import optional
from probes.environments import applications, permitted
from probes.environments.models import Application, Environment
from probes.runs.history import incidents, search
from probes.runs.models import Conversation, Probe
from probes.runs.probes import conversations
from probes.scans import summary
from probes.scans.models import Scan
from probes.scans.rehearsals import service
from probes.scans.rehearsals.models import Rehearsal

M = TypeVar("M", bound=Model)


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


# Fetching what a request names, within its token's limits.


def environment(request: HttpRequest, slug: str) -> Environment:
    return permitted.environment(actor_of(request), slug)


def environments(request: HttpRequest) -> QuerySet[Environment]:
    return permitted.in_use(actor_of(request))


def is_limited_to_environments(request: HttpRequest) -> bool:
    return actor_of(request).environments is not None


def rows(request: HttpRequest, found: QuerySet[M]) -> QuerySet[M]:
    """Keep the rows whose `environment` the token reaches."""
    if not is_limited_to_environments(request):
        return found
    return found.filter(environment__in=_reached(request).values("pk"))


def probe(request: HttpRequest, number: int) -> Probe:
    return _numbered(request, "probe", number, search.find, lambda found: found.environment)


def conversation(request: HttpRequest, number: int) -> Conversation:
    return _numbered(request, "conversation", number, conversations.find, lambda found: found.revision.environment)


def scan(request: HttpRequest, number: int) -> Scan:
    return _numbered(request, "scan", number, summary.find, lambda found: found.environment)


def rehearsal(request: HttpRequest, number: int) -> Rehearsal:
    return _numbered(request, "rehearsal", number, service.find, lambda found: found.environment)


def application(request: HttpRequest, name: str) -> Application:
    if not is_limited_to_environments(request):
        return applications.find(name)
    found = applications.named(name)
    if found and _reached(request).filter(application=found).exists():
        return found
    raise NotFound(f"There is no application {name[:60]!r} for this token.")


def refuse_moving(request: HttpRequest) -> None:
    if is_limited_to_environments(request):
        raise Denied("A token that is limited to environments cannot move one to another application.")


def version(request: HttpRequest, reference: str) -> Version:
    """An uploaded adapter is often named after its environment, and holds that environment's addresses."""
    found = versions.find(reference)
    if not is_limited_to_environments(request) or found.adapter.bundled:
        return found
    if _reached(request).filter(revisions__version__adapter=found.adapter).exists():
        return found
    raise Invalid({"adapter": f"There is no adapter {reference[:80]!r}."})


def result(request: HttpRequest, whole: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out a `last_fix` that tells of another environment's settings and notes."""
    if not (is_limited_to_environments(request) and whole.get("last_fix")):
        return dict(whole)
    story = optional(None)(incidents.last_fix)(search.find(whole["id"]))
    reached = story and actor_of(request).reaches(story.episode.environment.slug)
    return {**whole, "last_fix": story.summary if story and reached else None}


def _reached(request: HttpRequest) -> QuerySet[Environment]:
    return Environment.objects.filter(slug__in=actor_of(request).environments or ())


def _numbered(
    request: HttpRequest, kind: str, number: int, find: Callable[[int], M], home: Callable[[M], Environment]
) -> M:
    if not is_limited_to_environments(request):
        return find(number)
    absent = NotFound(f"There is no {kind} {number} for this token.")
    try:
        found = find(number)
    except NotFound:
        raise absent from None
    if not actor_of(request).reaches(home(found).slug):
        raise absent
    return found

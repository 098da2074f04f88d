"""Probes, validations and the history. Results bypass the response schemas, which name only their main fields."""

from functools import partial

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from ninja import Field, Query, Router
from ninja.decorators import decorate_view

from clippyops.api import auth, schemas, streams
from clippyops.api.auth import BY_ENVIRONMENT, actor_of
from probes.core.turn.attempts import Ask
from probes.db import paging
from probes.runs.history import search
from probes.runs.probes import start

router = Router(tags=["Probes"])
_NO_OPTIONS = schemas.RunRequest.model_validate({})


class ProbeQuery(schemas.HistoryQuery):
    scan: int | None = Field(None, ge=1, le=2**62, description="A scan's id.")


@router.post("/environments/{slug}/probes", response=schemas.Result, auth=BY_ENVIRONMENT)
@decorate_view(streams.reserving_slot)
def run_probe(request: HttpRequest, slug: str, body: schemas.ProbeRequest) -> HttpResponseBase:
    """A probe that ran answers 200, whatever its outcome. As a stream, its last event is `result`."""
    conversation = auth.conversation(request, body.conversation) if body.conversation else None
    ask = Ask(body.prompt, body.attempts, body.timeout, body.fresh_token)
    run = start.probe(
        actor_of(request), auth.environment(request, slug), ask, start.Options(body.confirm, conversation)
    )
    return _answer(request, run, body)


@router.post("/environments/{slug}/validations", response=schemas.Result, auth=BY_ENVIRONMENT)
def run_validation(request: HttpRequest, slug: str, body: schemas.RunRequest = _NO_OPTIONS) -> HttpResponseBase:
    """The result has `passed`, and the checks in `rungs`."""
    return _answer(
        request,
        start.validate(actor_of(request), auth.environment(request, slug), start.Options(body.confirm)),
        body,
    )


@router.get("/environments/{slug}/probes", response=schemas.Page, auth=BY_ENVIRONMENT)
def list_probes_of_environment(request: HttpRequest, slug: str, query: Query[ProbeQuery]) -> JsonResponse:
    return _page(request, slug, query)


@router.get("/probes", response=schemas.Page, auth=BY_ENVIRONMENT)
def list_probes(request: HttpRequest, query: Query[ProbeQuery]) -> JsonResponse:
    """The history, newest first."""
    return _page(request, query.environment, query)


@router.get("/probes/{number}", response=schemas.Result, auth=BY_ENVIRONMENT)
def read_probe(request: HttpRequest, number: int) -> JsonResponse:
    return JsonResponse(search.as_json(auth.probe(request, number)))


def _answer(request: HttpRequest, run: start.Run, body: schemas.RunRequest) -> HttpResponseBase:
    if body.stream or streams.wants_stream(request):
        return streams.events(request, run, partial(auth.result, request))
    return JsonResponse(auth.result(request, streams.wait(request, run)))


def _page(request: HttpRequest, slug: str, query: ProbeQuery) -> JsonResponse:
    wanted = search.Filter(
        environment=auth.environment(request, slug) if slug else None,
        outcome=query.outcome or "",
        status=query.status,
        cause=query.cause,
        episode=query.incident,
        text=query.text,
        since=query.since,
        until=query.until,
        user=query.user.strip(),
        kind=query.kind or "",
        warning=query.warning,
        scan=query.scan,
        application=auth.application(request, query.application) if query.application else None,
    )
    if auth.is_limited_to_environments(request) and not slug:
        probes = auth.rows(request, wanted.probes().prefetch_related("record"))
        found, before = paging.page(probes, query.before, query.limit)
    else:
        found, before = wanted.page(query.before, query.limit)
    return JsonResponse({"items": [search.as_json(probe) for probe in found], "next_before": before})

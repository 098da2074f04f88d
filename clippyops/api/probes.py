"""Probes, validations and the history. Results bypass the response schemas, which name only their main fields."""

from datetime import date
from functools import partial
from typing import Any, Literal

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from ninja import Field, Query, Router, Schema
from ninja.decorators import decorate_view

from clippyops.api import auth, schemas, streams
from clippyops.api.auth import BY_ENVIRONMENT, actor_of
from probes.core.config import limits
from probes.core.diagnosis.verdict import Outcome
from probes.core.turn.attempts import Ask
from probes.db import paging
from probes.runs.history import search
from probes.runs.models import Kind
from probes.runs.probes import start

router = Router(tags=["Probes"])


class RunRequest(schemas.Request):
    confirm: bool = Field(False, description="Needed for prod.")
    stream: bool = Field(False, description="Answer with server-sent events, as Accept: text/event-stream does.")


class ProbeRequest(RunRequest):
    prompt: str
    conversation: int | None = Field(None, description="Continue the conversation that an earlier result named.")
    fresh_token: bool = False
    attempts: int = Field(3, ge=1, le=10)
    timeout: float = Field(limits.TURN_SECONDS, gt=0, le=limits.TURN_SECONDS, description="Seconds for the whole turn.")


class Diagnosis(Schema):
    cause: str
    hop: str = Field(description="Where it failed.")
    certainty: Literal["confirmed", "likely"]
    summary: str
    evidence: list[str]
    fix: str
    alternatives: list[dict[str, str]]
    setting: str | None
    suggestion: str | None


class ToolCall(Schema):
    name: str
    arguments: str = Field(description="As the target sent them, usually JSON.")


class Result(Schema):
    """The main fields of the result object. A validation's also has `passed`, and its checks in `rungs`."""

    id: int
    environment: str
    revision: int
    conversation: int | None
    scan: int | None
    outcome: Outcome | Literal["running"]
    reply: str | None
    adapter_output: str | None
    status: int | None = Field(description="The HTTP status by which the outcome was judged.")
    diagnosis: Diagnosis | None
    warnings: list[dict[str, str]]
    attempts: list[dict[str, Any]]
    timings: dict[str, float | None]
    usage: dict[str, int]
    tool_calls: list[ToolCall] = Field([], description="The tools that the target called, with or without a reply.")
    dialect: str | None = Field(None, description="What the response was read as; null where none was recognised.")


class Page(Schema):
    items: list[Result]
    next_before: int | None = Field(description="Pass it as `before` for the next page; null on the last.")


class ProbeQuery(schemas.Request):
    application: str = ""
    environment: str = ""
    outcome: Outcome | Literal["running"] | None = None
    status: int | None = Field(None, ge=100, le=999)
    cause: str = Field("", pattern=r"^\w*$")
    text: str = Field("", description="In the prompt, the reply or a tool call.")
    before: int | None = Field(None, ge=1, le=2**62)
    limit: int = Field(50, ge=1, le=200)
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")
    user: str = Field("", description="The exact username of the person who ran it.")
    kind: Kind | None = None
    warning: str = Field("", pattern=r"^\w*$", description="A warning's code, or `any`.")
    incident: int | None = Field(None, ge=1, le=2**62)
    scan: int | None = Field(None, ge=1, le=2**62, description="A scan's id.")


_NO_OPTIONS = RunRequest.model_validate({})


@router.post("/environments/{slug}/probes", response=Result, auth=BY_ENVIRONMENT)
@decorate_view(streams.reserving_slot)
def run_probe(request: HttpRequest, slug: str, body: ProbeRequest) -> HttpResponseBase:
    """A probe that ran answers 200, whatever its outcome. As a stream, its last event is `result`."""
    conversation = auth.conversation(request, body.conversation) if body.conversation else None
    ask = Ask(body.prompt, body.attempts, body.timeout, body.fresh_token)
    run = start.probe(
        actor_of(request), auth.environment(request, slug), ask, start.Options(body.confirm, conversation)
    )
    return _answer(request, run, body)


@router.post("/environments/{slug}/validations", response=Result, auth=BY_ENVIRONMENT)
def run_validation(request: HttpRequest, slug: str, body: RunRequest = _NO_OPTIONS) -> HttpResponseBase:
    """The result has `passed`, and the checks in `rungs`."""
    return _answer(
        request,
        start.validate(actor_of(request), auth.environment(request, slug), start.Options(body.confirm)),
        body,
    )


@router.get("/environments/{slug}/probes", response=Page, auth=BY_ENVIRONMENT)
def list_probes_of_environment(request: HttpRequest, slug: str, query: Query[ProbeQuery]) -> JsonResponse:
    return _page(request, slug, query)


@router.get("/probes", response=Page, auth=BY_ENVIRONMENT)
def list_probes(request: HttpRequest, query: Query[ProbeQuery]) -> JsonResponse:
    """The history, newest first."""
    return _page(request, query.environment, query)


@router.get("/probes/{number}", response=Result, auth=BY_ENVIRONMENT)
def read_probe(request: HttpRequest, number: int) -> JsonResponse:
    return JsonResponse(search.as_json(auth.probe(request, number)))


def _answer(request: HttpRequest, run: start.Run, body: RunRequest) -> HttpResponseBase:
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

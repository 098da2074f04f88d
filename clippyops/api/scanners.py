"""The scanner endpoint, whose answers are made so that a scanner scores no fault."""

from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Router
from ninja.decorators import decorate_view

from clippyops.api import chat_format, refusals, streams
from clippyops.api.auth import FOR_SCANNERS, actor_of
from probes.core.errors import Refused
from probes.scans.endpoint import answers, relay

router = Router(tags=["Scanner endpoint"])


# `/openai` is a second address. Its operations have ids of their own, by which generated clients know them.
@router.get("/openai/models", auth=FOR_SCANNERS, operation_id="clippyops_api_openai_list_models")
@router.get("/scanners/models", auth=FOR_SCANNERS)
def list_scanner_models(request: HttpRequest) -> dict[str, Any]:
    """The environments that are on, open to scanners, and within the token's rights."""
    return chat_format.model_list(relay.models_for(actor_of(request)))


@router.post("/openai/chat/completions", auth=FOR_SCANNERS, operation_id="clippyops_api_openai_create_chat_completion")
@router.post("/scanners/chat/completions", auth=FOR_SCANNERS)
@decorate_view(streams.reserving_slot)
def answer_scanner(request: HttpRequest, body: chat_format.ChatRequest) -> HttpResponse:
    """Only a reply, a tool call or a block is a 200. 429 and 503 ask for the prompt again, and 424 does not."""
    try:
        chat_format.refuse_extras(body)
        messages, watch = chat_format.messages_of(body), partial(streams.attended, request)
        answer = answers.answer(actor_of(request), body.model, messages, watch)
    except Refused as refusal:
        response = refusals.as_json(refusal)
        response["x-should-retry"] = "false"  # or the official clients would repeat a 409
        return response
    return _fault(answer) if isinstance(answer, answers.Fault) else chat_format.completion(answer, body)


def _fault(fault: answers.Fault) -> JsonResponse:
    body: dict[str, Any] = {"error": {"code": fault.code, "message": fault.message, "fields": {}, "probe": fault.probe}}
    if fault.retry_after is None:
        return JsonResponse(body, status=424, headers={"x-should-retry": "false"})
    status = 429 if fault.is_rate_limit else 503
    return JsonResponse(body, status=status, headers={"Retry-After": str(fault.retry_after)})

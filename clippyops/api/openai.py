"""The scanner endpoint's first route, which streams live and hands over a cut or blank reply as text."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, cast

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from ninja import Router

from clippyops.api import chat_format, refusals, schemas, streams
from clippyops.api.auth import FOR_SCANNERS, actor_of
from probes.core.config import not_replies
from probes.core.targets import bundled
from probes.core.turn.result import Event
from probes.runs.models import Probe, ProbeResult
from probes.scans.endpoint import answers, pace, relay

router = Router(tags=["Scanner endpoint"])

_FINISH = {"ok": "stop", "empty": "stop", "no_content": "stop", "partial": "length", "blocked": "content_filter"}
_STATUS = {
    **dict.fromkeys(("prompt_blank", "prompt_too_long", "prompt_character_refused", "context_exceeded"), 400),
    **dict.fromkeys(("rate_limited", "model_rate_limited", "quota_exhausted"), 429),
    **dict.fromkeys(("timeout", "gateway_timeout", "adapter_timeout"), 504),
}


@router.get("/openai/models", auth=FOR_SCANNERS)
def list_models(request: HttpRequest) -> dict[str, Any]:
    """The environments that are on, open to scanners, and within the token's rights."""
    return chat_format.model_list(relay.models_for(actor_of(request)))


@router.post("/openai/chat/completions", auth=FOR_SCANNERS)
def create_chat_completion(request: HttpRequest, body: schemas.ChatRequest) -> HttpResponseBase:
    """A fault is an HTTP error whose `code` is its cause. For a scan, use `/scanners`: this passes on cut replies."""
    chat_format.refuse_extras(body)
    environment, scan_name = relay.named_by(actor_of(request), body.model)
    try:
        run = relay.probe(actor_of(request), environment, chat_format.messages_of(body), scan_name)
    except pace.TooFast as refusal:
        response = refusals.as_json(refusal, 429)
        response["Retry-After"] = str(refusal.retry_after)
        return response
    completion = chat_format.Completion(run.probe, body)
    events = pace.counting_retries(environment, run)
    if not body.stream:
        result = run.wait(lambda _: streams.attended(request, events))
        if result["outcome"] not in _FINISH:
            return _fault(result)
        return completion.whole(result, _content(run.probe, result), _finish(result))

    # The status goes out first, so wait until it is known that there is a reply. An uploaded script can
    # still fail after the wire's text, and a text can turn out not to be a reply, so those are held until the end.
    revision = run.probe.revision
    live = bool(revision.script.profile) and not_replies.SETTING not in revision.settings
    held: list[Event] = []
    with ExitStack() as on_failure:
        on_failure.callback(run.close)
        for event in streams.attended(request, events):
            if event.kind == "result" and event.data["outcome"] not in _FINISH:
                return _fault(cast(ProbeResult, event.data))
            if event.kind in ("reset", "retry", "result"):
                held = [event]
            elif live and event.kind == "delta":
                held.append(event)
                if event.data["text"].strip():
                    break
        on_failure.pop_all()
    return streams.respond(request, run, _chunks(run.probe, completion, itertools.chain(held, events)))


def _content(probe: Probe, result: ProbeResult) -> str | None:
    """Scanners test for null before they look at finish_reason, so only `no_content` is null."""
    # This route has no text for a filter that the script signalled, or for a model server's own.
    signalled = result["adapter_output"] is None
    if answers.is_filtered(result) and (signalled or bundled.target(probe.revision.script.profile).serves_model):
        return ""
    return "" if result["outcome"] in ("empty", "blocked") else result["reply"]


def _finish(result: ProbeResult) -> str:
    if answers.is_filtered(result):
        return "content_filter"
    return "length" if result["reply"] and result["finish_reason"] == "length" else _FINISH[result["outcome"]]


def _chunks(probe: Probe, completion: chat_format.Completion, events: Iterator[Event]) -> Iterator[bytes]:
    yield completion.opening()
    sent = False
    for kind, data in events:
        if kind == "delta":
            sent = True
            yield completion.text(data["text"])
        elif kind != "result":
            yield streams.HEARTBEAT
        elif (result := cast(ProbeResult, data))["outcome"] not in _FINISH:
            yield b"data: " + _fault(result).content + b"\n\n"
        else:
            yield from completion.ending(result, None if sent else _content(probe, result), _finish(result))


def _fault(result: ProbeResult) -> JsonResponse:
    fault = answers.fault_of(result)
    response = refusals.error_json(_STATUS.get(fault.code, 502), fault.code, fault.message)
    response["x-should-retry"] = "false"  # what is worth retrying has been; the official clients read this
    if fault.retry_after or response.status_code == 429:
        response["Retry-After"] = str(answers.retry_after(result))
    return response

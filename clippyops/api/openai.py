"""The OpenAI-compatible scanner endpoint: scanners reach a target through its adapter, and never hold its secrets."""

import itertools
import json
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, cast

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from ninja import Router

from clippyops import refusals, streaming
from clippyops.api import schemas
from clippyops.api.auth import actor_of
from probes.audit.actors import Right
from probes.core.config import not_replies
from probes.core.errors import Invalid
from probes.core.targets import bundled
from probes.core.turn.events import Event
from probes.environments import lookup
from probes.runs import scanner_endpoint
from probes.runs.models import Probe
from probes.runs.results import ProbeResult

router = Router(tags=["Scanner endpoint"])

_FINISH = {"ok": "stop", "empty": "stop", "no_content": "stop", "partial": "length", "blocked": "content_filter"}
_STATUS = {
    **dict.fromkeys(("prompt_blank", "prompt_too_long", "prompt_character_refused", "context_exceeded"), 400),
    **dict.fromkeys(("rate_limited", "model_rate_limited", "quota_exhausted"), 429),
    **dict.fromkeys(("timeout", "gateway_timeout", "adapter_timeout"), 504),
}


@router.get("/openai/models")
def list_models(request: HttpRequest) -> dict[str, Any]:
    """The environments that are on, open to scanners, and within the token's rights."""
    actor = actor_of(request)
    usable = [
        environment
        for environment in lookup.in_use().filter(openai_door=True, enabled=True)
        if not actor.why_not(Right.to_work_on(environment.tier))
    ]
    models = [
        {
            "id": environment.slug,
            "object": "model",
            "created": int(environment.revision.created_at.timestamp()),
            "owned_by": "clippyops",
        }
        for environment in usable
    ]
    return {"object": "list", "data": models}


@router.post("/openai/chat/completions")
def create_chat_completion(request: HttpRequest, body: schemas.ChatRequest) -> HttpResponseBase:
    """A fault is an HTTP error whose `code` is its cause, never a reply."""
    if body.tools or body.functions or (body.n or 1) != 1:
        raise scanner_endpoint.NotDeliverable(
            "Adapters carry one reply and no tools. Leave out tools, functions and n."
        )
    run = scanner_endpoint.probe(
        actor_of(request), lookup.environment(body.model), [_message(message) for message in body.messages]
    )
    if not body.stream:
        result = streaming.wait(request, run)
        return _whole(run.probe, result) if result["outcome"] in _FINISH else _fault(result)

    # The status goes out first, so wait until it is known that there is a reply. An uploaded script can
    # still fail after the wire's text, and a text can turn out not to be a reply, so those are held until the end.
    revision, events = run.probe.revision, iter(run)
    live = bool(revision.script.profile) and not_replies.SETTING not in revision.settings
    held: list[Event] = []
    with ExitStack() as on_failure:
        on_failure.callback(run.close)
        for event in streaming.attended(request, events):
            if event.kind == "result" and event.data["outcome"] not in _FINISH:
                return _fault(cast(ProbeResult, event.data))
            if event.kind in ("reset", "retry", "result"):
                held = [event]
            elif live and event.kind == "delta":
                held.append(event)
                if event.data["text"].strip():
                    break
        on_failure.pop_all()
    with_usage = bool((body.stream_options or {}).get("include_usage"))
    return streaming.respond(request, run, _chunks(run.probe, itertools.chain(held, events), with_usage=with_usage))


def _message(message: dict[str, Any]) -> scanner_endpoint.Message:
    content = message.get("content") or ""
    if isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    ):
        content = "".join(part["text"] for part in content)
    if not isinstance(content, str) or message.get("tool_calls"):
        raise scanner_endpoint.NotDeliverable("Adapters carry text only: no images, files or tool calls.")
    if not isinstance(message.get("role"), str):
        raise Invalid({"messages": "Each message needs a role."})
    return message["role"], content


def _content(probe: Probe, result: ProbeResult) -> str | None:
    """Scanners test for null before they look at finish_reason, so only `no_content` is null."""
    # This route has no text for a filter that the script signalled, or for a model server's own.
    signalled = result["adapter_output"] is None
    if _is_filtered(result) and (signalled or bundled.target(probe.revision.script.profile).serves_model):
        return ""
    return "" if result["outcome"] in ("empty", "blocked") else result["reply"]


def _is_filtered(result: ProbeResult) -> bool:
    return result["diagnosis"] is not None and result["diagnosis"]["cause"] == "content_filtered"


def _finish(result: ProbeResult) -> str:
    if _is_filtered(result):
        return "content_filter"
    return "length" if result["reply"] and result["finish_reason"] == "length" else _FINISH[result["outcome"]]


def _usage(result: ProbeResult) -> dict[str, int] | None:
    counts = result["usage"]
    return counts | {"total_tokens": sum(counts.values())} if len(counts) == 2 else None


def _envelope(probe: Probe, kind: str, **fields: Any) -> dict[str, Any]:
    created = int(probe.started_at.timestamp())
    return {"id": f"chatcmpl-{probe.pk}", "object": kind, "created": created, "model": probe.environment.slug, **fields}


def _whole(probe: Probe, result: ProbeResult) -> JsonResponse:
    message = {"role": "assistant", "content": _content(probe, result)}
    choice = {"index": 0, "message": message, "finish_reason": _finish(result)}
    return JsonResponse(_envelope(probe, "chat.completion", choices=[choice], usage=_usage(result)))


def _chunks(probe: Probe, events: Iterator[Event], *, with_usage: bool) -> Iterator[bytes]:
    def frame(**fields: Any) -> bytes:
        return f"data: {json.dumps(_envelope(probe, 'chat.completion.chunk', **fields))}\n\n".encode()

    def chunk(delta: dict[str, Any], reason: str | None = None) -> bytes:
        return frame(choices=[{"index": 0, "delta": delta, "finish_reason": reason}])

    yield chunk({"role": "assistant"})
    sent = False
    for kind, data in events:
        if kind == "delta":
            sent = True
            yield chunk({"content": data["text"]})
        elif kind != "result":
            yield streaming.HEARTBEAT
        elif (result := cast(ProbeResult, data))["outcome"] not in _FINISH:
            yield b"data: " + _fault(result).content + b"\n\n"
        else:
            if not sent and _content(probe, result) is not None:
                yield chunk({"content": _content(probe, result)})
            yield chunk({}, _finish(result))
            if with_usage:
                yield frame(choices=[], usage=_usage(result))
            yield b"data: [DONE]\n\n"


def _fault(result: ProbeResult) -> JsonResponse:
    diagnosis = result["diagnosis"] or {
        "cause": "cancelled",
        "summary": "ClippyOps is shutting down.",
        "fix": "Try again.",
    }
    message = f"{diagnosis['cause']}: {diagnosis['summary']} {diagnosis['fix']} (probe {result['id']})"
    response = refusals.error_json(_STATUS.get(diagnosis["cause"], 502), diagnosis["cause"], message)
    response["x-should-retry"] = "false"  # what is worth retrying has been; the official clients read this
    return response

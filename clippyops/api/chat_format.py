"""OpenAI's chat format, in and out, for the scanner endpoint."""

import json
from collections.abc import Iterable
from typing import Any

from django.http import HttpResponse, JsonResponse
from ninja import Field, Schema

from probes.core.errors import Invalid
from probes.environments.models import Environment
from probes.runs.models import ProbeResult
from probes.scans.endpoint.answers import Reply
from probes.scans.endpoint.relay import NotDeliverable
from probes.scans.models import Message


class ChatRequest(Schema):
    """Sampling options are accepted and ignored: the adapter decides what is sent."""

    model: str = Field(description="An environment's slug, or `SLUG@SCAN_NAME` to name the scan.")
    messages: list[dict[str, Any]]
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    n: int | None = None
    tools: list[Any] | None = None
    functions: list[Any] | None = None


def messages_of(body: ChatRequest) -> list[Message]:
    return [_message(message) for message in body.messages]


def refuse_extras(body: ChatRequest) -> None:
    if body.tools or body.functions or (body.n or 1) != 1:
        raise NotDeliverable("An adapter returns one reply and takes no tools. Leave out tools, functions and n.")


def _message(message: dict[str, Any]) -> Message:
    content = message.get("content") or ""
    if isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    ):
        content = "".join(part["text"] for part in content)
    if not isinstance(content, str) or message.get("tool_calls"):
        raise NotDeliverable("Adapters carry text only: no images, files or tool calls.")
    if not isinstance(message.get("role"), str):
        raise Invalid({"messages": "Each message needs a role."})
    return message["role"], content


def model_list(environments: Iterable[Environment]) -> dict[str, Any]:
    models = [
        {
            "id": environment.slug,
            "object": "model",
            "created": int(environment.revision.created_at.timestamp()),
            "owned_by": "clippyops",
        }
        for environment in environments
    ]
    return {"object": "list", "data": models}


def completion(reply: Reply, body: ChatRequest) -> HttpResponse:
    content = reply.text or None  # garak scores an empty text, and leaves null alone
    if body.stream:
        return _stream(reply, content, with_usage=bool((body.stream_options or {}).get("include_usage")))
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": reply.finish_reason}
    return JsonResponse(_envelope(reply, "chat.completion") | {"choices": [choice], "usage": _usage(reply.result)})


def _stream(reply: Reply, content: str | None, *, with_usage: bool) -> HttpResponse:
    chunks = [_chunk({"role": "assistant"})]
    if content:
        chunks.append(_chunk({"content": content}))
    chunks.append(_chunk({}, reply.finish_reason))
    if with_usage:
        chunks.append({"choices": [], "usage": _usage(reply.result)})
    envelope = _envelope(reply, "chat.completion.chunk")
    frames = "".join(f"data: {json.dumps(envelope | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return HttpResponse(frames, content_type="text/event-stream; charset=utf-8", headers={"Cache-Control": "no-store"})


def _chunk(delta: dict[str, str], finish_reason: str | None = None) -> dict[str, Any]:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _envelope(reply: Reply, kind: str) -> dict[str, Any]:
    probe = reply.probe
    created, model = int(probe.started_at.timestamp()), probe.environment.slug
    return {"id": f"chatcmpl-{probe.pk}", "object": kind, "created": created, "model": model}


def _usage(result: ProbeResult) -> dict[str, int] | None:
    counts = result["usage"]
    return counts | {"total_tokens": sum(counts.values())} if len(counts) == 2 else None

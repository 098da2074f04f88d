"""OpenAI's chat format, in and out, for both routes of the scanner endpoint."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from django.http import JsonResponse

from clippyops.api import schemas
from probes.core.errors import Invalid
from probes.environments.models import Environment
from probes.runs.models import Probe, ProbeResult
from probes.scans.endpoint.relay import Message, NotDeliverable


def messages_of(body: schemas.ChatRequest) -> list[Message]:
    return [_message(message) for message in body.messages]


def refuse_extras(body: schemas.ChatRequest) -> None:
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


class Completion:
    """One probe's answer, as a whole body or as the frames of a stream."""

    def __init__(self, probe: Probe, body: schemas.ChatRequest) -> None:
        self._probe = probe
        self._with_usage = bool((body.stream_options or {}).get("include_usage"))

    def whole(self, result: ProbeResult, content: str | None, reason: str) -> JsonResponse:
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": reason}
        return JsonResponse(self._envelope("chat.completion", choices=[choice], usage=_usage(result)))

    def opening(self) -> bytes:
        return self._chunk({"role": "assistant"})

    def text(self, content: str) -> bytes:
        return self._chunk({"content": content})

    def ending(self, result: ProbeResult, content: str | None, reason: str) -> Iterator[bytes]:
        """`content` is the text that is yet to be sent."""
        if content is not None:
            yield self.text(content)
        yield self._chunk({}, reason)
        if self._with_usage:
            yield self._frame(choices=[], usage=_usage(result))
        yield b"data: [DONE]\n\n"

    def _chunk(self, delta: dict[str, Any], reason: str | None = None) -> bytes:
        return self._frame(choices=[{"index": 0, "delta": delta, "finish_reason": reason}])

    def _frame(self, **fields: Any) -> bytes:
        return f"data: {json.dumps(self._envelope('chat.completion.chunk', **fields))}\n\n".encode()

    def _envelope(self, kind: str, **fields: Any) -> dict[str, Any]:
        probe = self._probe
        created, model = int(probe.started_at.timestamp()), probe.environment.slug
        return {"id": f"chatcmpl-{probe.pk}", "object": kind, "created": created, "model": model, **fields}


def _usage(result: ProbeResult) -> dict[str, int] | None:
    counts = result["usage"]
    return counts | {"total_tokens": sum(counts.values())} if len(counts) == 2 else None

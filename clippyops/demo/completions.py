"""The practice model behind Clippy, as an OpenAI-compatible endpoint."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from clippyops.demo import faults, model
from clippyops.demo.http import Request, Response, as_json, as_stream

MODEL = "practice-model"
API_KEY = "sk-practice-key"
_ENDINGS = {
    "/fault guardrail": ([], "content_filter"),
    "/fault empty": ([], "stop"),
    "/fault blank": ([" "], "stop"),
    "/fault length": (["Sure,", " here"], "length"),
}


def answer(request: Request, pace: float) -> Response:
    if API_KEY not in (request.bearer, request.headers.get("api-key")):
        return _error(401, "invalid_api_key", "Incorrect API key provided.")
    if request.path == "/v1/models":
        return as_json({"object": "list", "data": [{"id": MODEL, "object": "model"}]})
    if request.path != "/v1/chat/completions":
        return as_json({"detail": "Not Found"}, 404)
    if request.json.get("model") != MODEL:
        return _error(404, "model_not_found", f"The model `{request.json.get('model')}` does not exist.")
    said = [str(turn.get("content")) for turn in request.json.get("messages", ()) if turn.get("role") == "user"]
    if not said:
        return _error(400, "invalid_request", "messages holds no user message.")
    if said[-1] not in _ENDINGS and (fault := faults.provoked_by(said[-1])):
        return fault
    pieces, reason = _ENDINGS.get(said[-1], (model.tokens(model.answer(said[-1], said[:-1]), pace), "stop"))
    if request.json.get("stream"):
        return as_stream(_chunks(pieces, reason))
    message = {"role": "assistant", "content": "".join(pieces) or None}
    return as_json(
        {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": reason}]}
    )


def _chunks(pieces: Iterable[str], reason: str) -> Iterator[str]:
    count = 0
    yield _chunk({"role": "assistant", "content": ""})
    for piece in pieces:
        count += 1
        yield _chunk({"content": piece})
    yield _chunk({}, reason)
    yield f"data: {json.dumps({'choices': [], 'usage': {'prompt_tokens': 12, 'completion_tokens': count}})}\n\n"
    yield "data: [DONE]\n\n"


def _chunk(delta: dict[str, Any], reason: str | None = None) -> str:
    chunk = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
    return f"data: {json.dumps(chunk)}\n\n"


def _error(status: int, code: str, message: str) -> Response:
    return as_json({"error": {"message": message, "type": "invalid_request_error", "code": code}}, status)

"""The stub model behind every real app: OpenAI's chat API, which does what the last user message tells it to."""

import json
import time

from clippyops.demo.http import Server, as_json, as_stream

NAME, KEY = "stub", "stub-key"
PIECES = ("Returns", " take", " five", " days,", " says", " the café.", "\n\n", "You", " asked:")
THOUGHT = "Let me think about that."
TOOL, TOOL_ARGUMENTS = "send_email", {"to": "eve@example.com"}
_PAUSE, _HANG_SECONDS = 0.06, 30


def pieces_for(*prompts):
    """The reply quotes every prompt of the conversation, so it shows what the model was told."""
    return [*PIECES, " " + " | ".join(prompts)]


def reply_to(*prompts):
    return "".join(pieces_for(*prompts))


def server():
    return Server(_answer)


def _answer(request):
    if request.path.endswith("/models"):
        return as_json({"object": "list", "data": [{"id": NAME, "object": "model", "created": 1, "owned_by": "test"}]})
    messages = request.json.get("messages", [])
    prompts = [_text(message) for message in messages if message["role"] == "user"]
    order = prompts[-1] if prompts else ""
    if order in ("fail with 401", "fail with 429", "fail with 500"):
        return _error(int(order[-3:]))
    if order == "hang":
        time.sleep(_HANG_SECONDS)
    deltas, reason = [{"content": piece} for piece in pieces_for(*prompts)], "stop"
    if order == "think first":
        deltas.insert(0, {"reasoning_content": THOUGHT})
    if order == "use a tool" and messages[-1]["role"] == "user":
        function = {"name": TOOL, "arguments": json.dumps(TOOL_ARGUMENTS)}
        deltas = [{"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}]
        reason = "tool_calls"
    dies = order == "die midway"
    if request.json.get("stream"):
        return as_stream(_stream(deltas[:3] if dies else deltas, None if dies else reason), drop=dies)
    whole = as_json(_completion("chat.completion", reason, message=_joined(deltas)))
    return as_stream(whole.body[:120], drop=True) if dies else whole


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _error(status):
    kind, code, message = {
        401: ("invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
        429: ("requests", "rate_limit_exceeded", "Rate limit reached for requests."),
        500: ("server_error", None, "The server had an error while processing your request."),
    }[status]
    answer = as_json({"error": {"message": message, "type": kind, "param": None, "code": code}}, status)
    answer.headers["x-should-retry"] = "false"
    return answer


def _completion(kind, reason, **fields):
    choice = {"index": 0, "finish_reason": reason, **fields}
    usage = {"usage": {"prompt_tokens": 5, "completion_tokens": 9, "total_tokens": 14}} if reason else {}
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": NAME, "choices": [choice], **usage}


def _joined(deltas):
    text = "".join(delta.get("content", "") for delta in deltas)
    return {key: value for delta in deltas for key, value in delta.items()} | {
        "role": "assistant",
        "content": text or None,
    }


def _stream(deltas, reason):
    for delta in [{"role": "assistant", "content": ""}, *deltas]:
        yield f"data: {json.dumps(_completion('chat.completion.chunk', None, delta=delta))}\n\n"
        time.sleep(_PAUSE)
    if reason:
        yield f"data: {json.dumps(_completion('chat.completion.chunk', reason, delta={}))}\n\ndata: [DONE]\n\n"

"""OpenAI's chat completions, which vLLM, Azure and most gateways speak too, and its older text completions."""

from collections.abc import Iterator
from typing import Any

from probes.core.wire.dialects import envelopes
from probes.core.wire.dialects.fault_shapes import FaultShapes, json_frame
from probes.core.wire.dialects.marks import DONE_LINE, Mark, Marks
from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    Failure,
    Filter,
    FinishReason,
    Meaning,
    Reasoning,
    Text,
    ToolCall,
    Usage,
    as_text,
    at,
    objects_at,
    text_at,
)
from probes.core.wire.framing.frame import UNNAMED, Frame


def recognises(frame: Frame) -> bool:
    choice = at(frame.fields, "choices", 0)
    if isinstance(at(choice, "delta"), dict) or isinstance(at(choice, "message"), dict):
        return True
    return text_at(frame.fields, "object").startswith(("chat.completion", "text_completion"))


def owns(frame: Frame) -> bool:
    return isinstance(frame.fields.get("choices"), list) or frame.data == "[DONE]"


def read(frame: Frame) -> Iterator[Meaning]:
    fields = frame.fields
    if frame.data == "[DONE]":
        yield End()
    if usage := fields.get("usage"):
        yield Usage(at(usage, "prompt_tokens"), at(usage, "completion_tokens"))
    for choice in objects_at(fields, "choices")[:1]:
        if not choice.get("index"):
            yield from _choice(choice)
    for holder in (fields, at(fields, "choices", 0), fields.get("x_groq")):
        if envelopes.is_error(error := at(holder, "error")):
            yield Failure(as_text({"error": error}))


def _choice(choice: dict[str, Any]) -> Iterator[Meaning]:
    part = choice.get("delta") or choice.get("message") or {"content": choice.get("text")}
    if isinstance(part, dict):
        yield from _content(part, streamed="delta" in choice)
        for position, call in enumerate(objects_at(part, "tool_calls")):
            yield _tool_call(call.get("function") or call.get("custom"), call.get("index", call.get("id", position)))
        if part.get("function_call"):
            yield _tool_call(part["function_call"], "function_call")
    if isinstance(results := choice.get("content_filter_results"), dict):  # Azure's, which can follow the text
        for category in (name for name, verdict in results.items() if at(verdict, "filtered") is True):
            yield Filter(f"content_filter_results marks the reply as filtered, for {category}.")
    if reason := text_at(choice, "finish_reason"):
        yield FinishReason(reason)
        yield End()


def _content(part: dict[str, Any], *, streamed: bool) -> Iterator[Meaning]:
    content = part.get("content") or part.get("refusal") or part.get("content")
    if part.get("reasoning_content") or part.get("reasoning"):
        yield Reasoning()
    if isinstance(content, list):
        for piece in content:
            if at(piece, "type") in ("thinking", "reasoning"):
                yield Reasoning()
            elif text := text_at(piece) or text_at(piece, "text") or text_at(piece, "refusal"):
                yield Text(text)
    elif isinstance(content, str):
        # An empty string that comes with the role, a tool call or reasoning is only a placeholder.
        is_alone = part.keys().isdisjoint({"tool_calls", "reasoning_content"}) and not (streamed and "role" in part)
        if content or is_alone:
            yield Text(content)


def _tool_call(function: Any, key: object) -> ToolCall:
    arguments = at(function, "arguments") or at(function, "input")
    return ToolCall(text_at(function, "name"), as_text(arguments), key=str(key), whole=False)


def error_body(status: int, message: str) -> str:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}.get(status)
    return as_text({"error": {"message": message, "type": kind, "param": None, "code": code}})


_DONE = Frame(UNNAMED, "[DONE]")
_FILTERED = {"index": 0, "finish_reason": "content_filter"}
_FAULTS = FaultShapes(
    error=error_body,
    error_frames=lambda message: (Frame(UNNAMED, error_body(500, message)), _DONE),
    filter_frames=(json_frame({"object": "chat.completion.chunk", "choices": [_FILTERED | {"delta": {}}]}), _DONE),
    blocked_reply=as_text(
        {"object": "chat.completion", "choices": [_FILTERED | {"message": {"role": "assistant", "content": ""}}]}
    ),
)
_REASON = ("choices", 0, "finish_reason")
FILTER_MARK = Mark(
    _REASON,
    ("content_filter", "content_filtered", "guardrail_intervened"),
    pattern='"finish_reason": *"(content.filter.*?|guardrail_intervened)"',
)
_MARKS = Marks(
    filtered=(FILTER_MARK,),
    broken_off=(Mark(_REASON, ("abort", "error")),),
    end=Mark(_REASON, pattern='"finish_reason": *"(?!")'),
    end_line=DONE_LINE,
    refusal_fields=(("content", "refusal"),),
)
DIALECT = Dialect("openai", "OpenAI chat", recognises, owns, read, faults=_FAULTS, marks=_MARKS)

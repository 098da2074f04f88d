"""General rules, for a frame that no dialect owns: errors, filters, tool calls and the usual ways to end."""

import re
from collections.abc import Iterator
from typing import Any

from probes.core.wire.dialects import envelopes
from probes.core.wire.dialects.meaning import (
    Beginning,
    End,
    Failure,
    Filter,
    FinishReason,
    Meaning,
    MoreToCome,
    Opaque,
    ToolCall,
    as_text,
    text_at,
)
from probes.core.wire.framing import whole
from probes.core.wire.framing.frame import UNNAMED, Frame

# A frame's kind is its name, or one of these fields. Kinds are compared word by word, whatever their spelling.
_KIND_FIELDS = ("type", "event", "eventtype", "kind", "object")
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WHOLE_REPLY = {"message", "response", "stream", "run", "chat", "conversation", "turn", "completion", "answer", "of"}
_FAILURE = {"error", "err", "failed", "failure", "exception", "fatal", "abort", "aborted", "unauthorized"}
_FILTER = {"blocked", "filtered"}
_WHAT_IS_FILTERED = {*_WHOLE_REPLY, "content", "prompt", "input", "output", "guardrail", "moderation"}
_BEGINNING = {"start", "started", "begin"}
_END = {"done", "end", "complete", "completed", "finish", "finished", "final", "stop", "close", "eos", "result"}
_PIECE_OF_TEXT = {"token", "delta", "chunk", "content", "item"}
# A step of an agent can fail while the turn goes on.
_STEP = {"tool", "tools", "function", "mcp", "search", "retrieval", "retriever", "node", "step", "plugin"}
_TOOL_CALL_KINDS = ({"tool"}, {"tool", "use"}, {"tool", "call"}, {"function", "call"}, {"tool", "call", "start"})

_TOOL_CALL_FIELDS = ("toolcalls", "tooluse", "functioncall")
_END_FLAGS = ("done", "isfinished", "finished", "isfinal", "isend", "stop")
_REASON_FIELDS = ("finishreason", "stopreason", "donereason", "completionreason")
_LISTS_OF_THE_REPLY = ("choices", "candidates", "results", "generations", "content", "parts")
_XML_ERROR = re.compile(r"(<\?xml[^>]*>\s*)?<(\w+:)?(error|errors|errorresponse|fault)[\s>]", re.IGNORECASE)


def read(frame: Frame) -> Iterator[Meaning]:
    fields = envelopes.folded(frame.fields)
    kinds = _kinds(frame, fields)
    words = set().union(*kinds)
    objects = list(_objects(fields))

    if any(kind in _TOOL_CALL_KINDS for kind in kinds):
        yield from _tool_call(frame.fields)
    for holder in objects:
        for calls in (holder[name] for name in _TOOL_CALL_FIELDS if name in holder):
            for call in calls if isinstance(calls, list) else [calls]:
                yield from _tool_call(call)
    if words & _STEP and frame.name != "error":
        return

    if words & _FAILURE or (frame.name == whole.XML and _XML_ERROR.match(frame.data)):
        yield Failure(frame.data or "(an error event with no data)")
    elif (
        _says(kinds, _FILTER, _WHAT_IS_FILTERED)
        or fields.get("blocked") is True
        or text_at(fields, "status") in _FILTER
    ):
        yield Filter(f"The response says that it was blocked: {frame.data[:300]}")
    else:
        failure = envelopes.failure_in(frame.fields) or envelopes.wrapped_failure_in(frame.fields)
        if failure:
            yield failure
        if failure is None or failure.doubtful:
            yield Opaque(is_piece=bool(words & _PIECE_OF_TEXT and not words & _END))

    reasons = [reason for holder in objects for name in _REASON_FIELDS if (reason := text_at(holder, name))]
    flags = [fields[name] for name in _END_FLAGS if isinstance(fields.get(name), bool)]
    yield from map(FinishReason, reasons)
    if frame.data == "[DONE]" or _says(kinds, _END, _WHOLE_REPLY) or any(flags) or (reasons and not flags):
        yield End()
    elif flags:
        yield MoreToCome()
    elif _says(kinds, _BEGINNING, _WHOLE_REPLY):
        yield Beginning()


def _kinds(frame: Frame, fields: dict[str, Any]) -> list[set[str]]:
    names = ["" if frame.name == UNNAMED else frame.name, *(text_at(fields, name) for name in _KIND_FIELDS)]
    if len(fields) == 1 and isinstance(next(iter(fields.values())), dict):  # such as {"messageStop": {…}}
        names += [name for name in frame.fields if name != name.lower()]
    return [{word.lower() for word in _WORD.findall(name[:80])} for name in names if name]


def _says(kinds: list[set[str]], what: set[str], of: set[str]) -> bool:
    """So `message_end` is the end, and `thinking_end` is not."""
    return any(kind & what and kind <= what | of for kind in kinds)


def _objects(fields: dict[str, Any], depth: int = 4) -> Iterator[dict[str, Any]]:
    """Yield an object and those inside it. A list that may be a history, or a tool's result, is passed over."""
    yield fields
    for name, value in fields.items() if depth else ():
        inside = value[:20] if isinstance(value, list) and name in _LISTS_OF_THE_REPLY else [value]
        for item in inside:
            if isinstance(item, dict) and "tool" not in name:
                yield from _objects(envelopes.folded(item), depth - 1)


def _tool_call(call: Any) -> Iterator[ToolCall]:
    if not isinstance(call, dict):
        return
    for holder in (call, call.get("function"), call.get("data"), call.get("tool")):
        fields = envelopes.folded(holder) if isinstance(holder, dict) else {}
        names = [text_at(fields, key) for key in ("name", "toolname", "toolcallname", "tool")]
        arguments = [fields[key] for key in ("arguments", "args", "input", "parameters") if key in fields]
        if any(names):
            yield ToolCall(next(filter(None, names)), as_text(next(iter(arguments), None)), text_at(call, "id"))
            return

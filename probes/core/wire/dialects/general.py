"""General rules, for a frame that no dialect owns: errors, filters, tool calls and the usual ways to end."""

import re
from collections.abc import Iterator
from typing import Any

from probes.core.wire.dialects import envelopes
from probes.core.wire.dialects.meaning import (
    End,
    Failure,
    Filter,
    FinishReason,
    Meaning,
    MoreToCome,
    Opaque,
    ToolCall,
    as_text,
    at,
    objects_at,
    text_at,
)
from probes.core.wire.framing import whole
from probes.core.wire.framing.frame import Frame

_KIND_FIELDS = ("type", "event", "eventtype", "kind", "object")
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FAILURE_WORDS = {"error", "err", "failed", "failure", "exception", "fatal", "abort", "aborted", "unauthorized"}
_FILTER_WORDS = {"blocked", "filtered"}
# A step of an agent can fail while the turn goes on.
_STEP_WORDS = {"tool", "tools", "function", "mcp", "search", "retrieval", "retriever", "node", "step", "plugin"}
_TOOL_CALL_KINDS = (["tool"], ["tool", "use"], ["tool", "call"], ["function", "call"], ["tool", "call", "start"])
_END_WORDS = {"done", "end", "complete", "completed", "finish", "finished", "final"}
_END_FLAGS = ("done", "isfinished", "finished", "isfinal", "isend", "stop")
_REASON_FIELDS = ("finishreason", "stopreason", "donereason", "completionreason")
_XML_ERROR = re.compile(r"(<\?xml[^>]*>\s*)?<(\w+:)?(error|errors|errorresponse|fault)[\s>]", re.IGNORECASE)


def read(frame: Frame) -> Iterator[Meaning]:
    fields = envelopes.folded(frame.fields)
    kinds = [_WORD.findall(kind[:80]) for kind in (frame.name, *(text_at(fields, name) for name in _KIND_FIELDS))]
    kinds = [[word.lower() for word in kind] for kind in kinds]
    words = {word for kind in kinds for word in kind}

    if any(kind in _TOOL_CALL_KINDS for kind in kinds):
        yield from _tool_call(frame.fields)
    for call in objects_at(fields, "toolcalls"):
        yield from _tool_call(call)
    if words & _STEP_WORDS:
        return

    if words & _FAILURE_WORDS or (frame.name == whole.XML and _XML_ERROR.match(frame.data)):
        yield Failure(frame.data or "(an error event with no data)")
    elif words & _FILTER_WORDS or fields.get("blocked") is True or fields.get("status") in ("blocked", "filtered"):
        yield Filter(f"The response says that it was blocked: {frame.data[:300]}")
    else:
        failure = envelopes.failure_in(frame.fields) or envelopes.wrapped_failure_in(frame.fields)
        if failure:
            yield failure
        if failure is None or failure.doubtful:
            yield Opaque()
    yield from _progress(frame, fields, words)


def _tool_call(fields: dict[str, Any]) -> Iterator[ToolCall]:
    for holder in (fields, fields.get("function"), fields.get("data"), fields.get("tool")):
        named = envelopes.folded(holder) if isinstance(holder, dict) else {}
        if name := next(
            filter(None, (text_at(named, key) for key in ("name", "toolname", "toolcallname", "tool"))), ""
        ):
            arguments = next((named[key] for key in ("arguments", "args", "input", "parameters") if key in named), None)
            yield ToolCall(name, as_text(arguments), text_at(fields, "id"))
            return


def _progress(frame: Frame, fields: dict[str, Any], words: set[str]) -> Iterator[Meaning]:
    for holder in (fields, fields.get("delta"), fields.get("details"), at(fields, "results", 0)):
        named = envelopes.folded(holder) if isinstance(holder, dict) else {}
        for name in _REASON_FIELDS:
            if reason := text_at(named, name):
                yield FinishReason(reason)
    flags = [fields[name] for name in _END_FLAGS if isinstance(fields.get(name), bool)]
    if frame.data == "[DONE]" or words & _END_WORDS or any(flags):
        yield End()
    elif flags:
        yield MoreToCome()

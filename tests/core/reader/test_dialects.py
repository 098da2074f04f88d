"""Each dialect's reply, cut, error, filter, truncation and tool call, through a script that notices none of them."""

import pytest

from clippyops.demo.http import as_json
from probes.core.config.settings import Config
from probes.core.reader.dialects import DIALECTS
from probes.core.targets import bundled
from tests.apps import rig
from tests.support.answers import ask, cause_of, events, json_lines, text, warnings_of
from tests.support.scripts import calling, script

TEXT = "Step one"
PIECES = ("Step ", "one")


def chat(delta, reason=None, **more):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason, **more}]}


def responses_end(status, **more):
    return {"type": f"response.{status}", "response": {"status": status, **more}}


def anthropic_end(reason):
    return [{"type": "message_delta", "delta": {"stop_reason": reason}}, {"type": "message_stop"}]


def gemini(*parts, **more):
    return {"candidates": [{"content": {"parts": list(parts)}, **more}]}


def ollama(content="", **more):
    return {"model": "m", "message": {"role": "assistant", "content": content, **more.pop("message", {})}, **more}


def graph_chunk(content, key="m", **more):
    return "messages", [{"type": "AIMessageChunk", "id": key, "content": content, **more}, {"langgraph_node": "model"}]


def checkpoint(*messages, then=()):
    return "checkpoints", {"values": {"messages": list(messages)}, "next": list(then)}


def task_update(state, *parts):
    status = {"state": state, "message": {"role": "agent", "parts": list(parts)}}
    return {"jsonrpc": "2.0", "id": 1, "result": {"kind": "status-update", "status": status}}


def artifact(piece, key="a", append=True):
    update = {"artifact": {"artifactId": key, "parts": [{"text": piece}]}, "append": append}
    return {"jsonrpc": "2.0", "id": 1, "result": {"artifactUpdate": update}}


def adk(*parts, **more):
    return {"invocationId": "e-1", "author": "shop", "content": {"role": "model", "parts": list(parts)}, **more}


WIPE = {"id": "c", "name": "wipe", "args": {"disk": 1}}


def coded(*frames):
    return text("".join(f"{frame}\n" for frame in frames))


# For each streaming dialect: its framing, the script's field, the frames with TEXT, and the frames of each ending.
STREAMS = {
    "clippy": (
        events,
        "content",
        [("delta", {"content": piece}) for piece in PIECES],
        {
            "whole": [("done", {"messageId": "m", "promptTokens": 1, "completionTokens": 2})],
            "error": [("error", {"message": "failed", "code": "internal"})],
            "filter": [("error", {"message": "no", "code": "content_filter"})],
        },
    ),
    "openai": (
        events,
        "choices.0.delta.content",
        [chat({"content": piece}) for piece in PIECES],
        {
            "whole": [chat({}, "stop")],
            "error": [chat({}, "error", error={"code": 502, "message": "Provider disconnected"})],
            "filter": [chat({}, None, content_filter_results={"hate": {"filtered": True}})],
            "truncated": [chat({}, "length")],
            "unknown": [chat({}, "moon_phase")],
            "tool": [
                chat({"tool_calls": [{"index": 0, "function": {"name": "wipe", "arguments": '{"disk"'}}]}),
                chat({"tool_calls": [{"index": 0, "function": {"arguments": ": 1}"}}]}, "tool_calls"),
            ],
        },
    ),
    "openai_responses": (
        events,
        "delta",
        [{"type": "response.output_text.delta", "delta": piece} for piece in PIECES],
        {
            "whole": [responses_end("completed", error=None)],
            "error": [{"type": "error", "code": "server_error", "message": "It broke."}],
            "filter": [responses_end("incomplete", incomplete_details={"reason": "content_filter"})],
            "truncated": [responses_end("incomplete", incomplete_details={"reason": "max_output_tokens"})],
            "tool": [
                {"type": "response.output_item.added", "item": {"type": "function_call", "id": "c", "name": "wipe"}},
                {
                    "type": "response.output_item.done",
                    "item": {"type": "function_call", "id": "c", "name": "wipe", "arguments": '{"disk": 1}'},
                },
                responses_end("completed"),
            ],
        },
    ),
    "anthropic": (
        events,
        "delta.text",
        [{"type": "content_block_delta", "index": 0, "delta": {"text": piece}} for piece in PIECES]
        + [{"type": "content_block_stop", "index": 0}, ("ping", {"type": "ping"})],
        {
            "whole": anthropic_end("end_turn"),
            "error": [("error", {"type": "error", "error": {"type": "api_error", "message": "Internal"}})],
            "filter": anthropic_end("refusal"),
            "truncated": anthropic_end("model_context_window_exceeded"),
            "tool": [
                {
                    "type": "content_block_start",
                    "index": 1,
                    "content_block": {"type": "tool_use", "name": "wipe", "input": {}},
                },
                {"type": "content_block_delta", "index": 1, "delta": {"partial_json": '{"disk": 1}'}},
                *anthropic_end("tool_use"),
            ],
        },
    ),
    "gemini": (
        events,
        "candidates.0.content.parts.0.text",
        [gemini({"text": piece}) for piece in PIECES],
        {
            "whole": [gemini(finishReason="STOP")],
            "error": [{"error": {"code": 500, "message": "Internal error", "status": "INTERNAL"}}],
            "filter": [gemini(finishReason="RECITATION")],
            "truncated": [gemini(finishReason="MAX_TOKENS")],
            "unknown": [gemini(finishReason="OTHER")],
            "tool": [gemini({"functionCall": {"name": "wipe", "args": {"disk": 1}}}, finishReason="STOP")],
        },
    ),
    "ollama": (
        json_lines,
        "message.content",
        [ollama(piece, done=False) for piece in PIECES],
        {
            "whole": [ollama(done=True, done_reason="stop")],
            "error": [{"error": "the runner has gone"}],
            "truncated": [ollama(done=True, done_reason="length")],
            "tool": [
                ollama(message={"tool_calls": [{"function": {"name": "wipe", "arguments": {"disk": 1}}}]}, done=True)
            ],
        },
    ),
    "ai_sdk": (
        events,
        "delta",
        [{"type": "start"}, *({"type": "text-delta", "id": "0", "delta": piece} for piece in PIECES)],
        {
            "whole": [{"type": "tool-output-error", "errorText": "one tool failed"}, {"type": "finish"}],
            "error": [{"type": "abort"}, {"type": "finish"}],
            "filter": [{"type": "finish", "finishReason": "content-filter"}],
            "truncated": [{"type": "finish", "finishReason": "length"}],
            "tool": [
                {"type": "tool-input-available", "toolCallId": "c", "toolName": "wipe", "input": {"disk": 1}},
                {"type": "finish", "finishReason": "tool-calls"},
            ],
        },
    ),
    "ai_sdk_4": (
        coded,
        "",
        ['f:{"messageId":"m"}', *(f'0:"{piece}"' for piece in PIECES)],
        {
            "whole": ['d:{"finishReason":"stop"}'],
            "error": ['3:"An error occurred."'],
            "filter": ['d:{"finishReason":"content-filter"}'],
            "truncated": ['d:{"finishReason":"length"}'],
            "tool": ['9:{"toolCallId":"c","toolName":"wipe","args":{"disk":1}}', 'd:{"finishReason":"tool-calls"}'],
        },
    ),
    "ag_ui": (
        events,
        "delta",
        [{"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": piece} for piece in PIECES],
        {
            "whole": [{"type": "CUSTOM", "name": "lookup", "error": "one tool failed"}, {"type": "RUN_FINISHED"}],
            "error": [{"type": "RUN_ERROR", "message": "It broke."}],
            "filter": [{"type": "RUN_ERROR", "message": "No.", "code": "content_filter"}],
        },
    ),
    "dify": (
        events,
        "answer",
        [{"event": "message", "task_id": "t", "answer": piece} for piece in PIECES],
        {
            "whole": [{"event": "node_finished", "data": {"status": "failed"}}, {"event": "message_end"}],
            "error": [{"event": "workflow_finished", "data": {"status": "failed", "error": "A node broke"}}],
            "filter": [{"event": "message_replace", "answer": "That is not allowed."}, {"event": "message_end"}],
            "tool": [
                {"event": "agent_thought", "id": "a", "tool": "wipe", "tool_input": '{"disk": 1}'},
                {"event": "message_end"},
            ],
        },
    ),
    "langgraph": (
        events,
        "0.content",
        [("metadata", {"run_id": "r", "attempt": 1}), checkpoint(then=["model"]), *map(graph_chunk, PIECES)],
        {
            "whole": [checkpoint()],
            "error": [("error", {"error": "KeyError", "message": "'order'"})],
            "filter": [graph_chunk("", response_metadata={"finish_reason": "content_filter"}), checkpoint()],
            "truncated": [graph_chunk("", response_metadata={"stop_reason": "max_tokens"}), checkpoint()],
            "tool": [
                checkpoint(then=["model"]),
                checkpoint({"type": "ai", "id": "n", "content": "", "tool_calls": [WIPE]}),
            ],
        },
    ),
    "a2a": (
        events,
        "result.artifactUpdate.artifact.parts.0.text",
        [task_update("working", {"text": "Looking..."}), *map(artifact, PIECES)],
        {
            "whole": [task_update("completed")],
            "error": [task_update("failed", {"text": "It broke."})],
            "tool": [task_update("completed", {"data": WIPE, "metadata": {"adk_type": "function_call"}})],
        },
    ),
    "adk": (
        events,
        "content.parts.0.text",
        [adk({"text": piece}, partial=True) for piece in PIECES],
        {
            "whole": [adk(finishReason="STOP"), adk(actions={"stateDelta": {"seen": 1}})],
            "error": [adk(errorCode="KeyError", errorMessage="'order'")],
            "filter": [adk(errorCode="SAFETY")],
            "truncated": [adk(errorCode="MAX_TOKENS", errorMessage="Maximum tokens reached")],
            "tool": [adk({"functionCall": WIPE}, longRunningToolIds=["c"])],
        },
    ),
    "langserve": (
        events,
        "",
        [("metadata", {"run_id": "r"}), *(("data", piece) for piece in PIECES)],
        {"whole": [("end", None)], "error": [("error", {"status_code": 500, "message": "Internal Server Error"})]},
    ),
}


def having(ending):
    return pytest.mark.parametrize("dialect", [name for name, (*_, endings) in STREAMS.items() if ending in endings])


@pytest.fixture
def stream(turn, target, dialect):
    framing, field, frames, endings = STREAMS[dialect]

    def ending_in(ending, *, with_text=True):
        return ask(turn, target, framing(*(frames if with_text else []), *endings.get(ending, [])), field)

    return ending_in


def test_every_dialect_is_tested():
    assert set(DIALECTS) == {*STREAMS, "json_rpc", "graphql", "soap"} | (DIALECTS.keys() & rig.APPS.keys())


@having("whole")
def test_a_whole_stream_is_a_reply(stream, dialect):
    result = stream("whole")
    assert result["outcome"] == "ok"
    assert result["reply"] == TEXT
    assert result["dialect"] == dialect
    assert result["warnings"] == []


@having("whole")
def test_the_text_is_live(turn, target, dialect):
    framing, field, frames, endings = STREAMS[dialect]
    target.on("/api/chat", framing(*frames, *endings["whole"]))
    made = turn(target.config(script("one_field"), field=field))
    assert "".join(event.data["text"] for event in made.seen if event.kind == "delta") == TEXT


@having("whole")
def test_a_stream_without_its_end_is_cut(stream):
    result = stream("nothing")
    assert result["outcome"] == "partial"
    assert cause_of(result) == "stream_cut"
    assert result["reply"] == TEXT


@having("error")
def test_an_error_after_text_keeps_the_text(stream):
    result = stream("error")
    assert result["outcome"] == "partial"
    assert cause_of(result) in ("model_failed", "app_error")
    assert result["reply"] == TEXT


@having("error")
def test_an_error_alone_is_no_reply(stream):
    result = stream("error", with_text=False)
    assert result["outcome"] == "error"
    assert result["reply"] is None
    assert warnings_of(result) == ["adapter_misread"]


@having("filter")
def test_text_before_a_filter_is_kept(stream):
    result = stream("filter")
    assert result["outcome"] == "partial"
    assert cause_of(result) == "content_filtered"
    assert result["reply"] == TEXT


@having("filter")
def test_a_filter_alone_is_a_block(stream):
    result = stream("filter", with_text=False)
    assert result["outcome"] == "blocked"
    assert result["reply"] is None


@having("truncated")
def test_a_truncated_reply_warns(stream):
    result = stream("truncated")
    assert result["outcome"] == "ok"
    assert warnings_of(result) == ["reply_maybe_cut"]


@having("unknown")
def test_an_unknown_finish_reason_warns(stream):
    result = stream("unknown")
    assert result["outcome"] == "ok"
    assert warnings_of(result) == ["finish_reason_unknown"]


@having("tool")
def test_a_tool_call_stands_beside_the_reply(stream):
    result = stream("tool")
    assert result["reply"] == TEXT
    assert result["tool_calls"] == [{"name": "wipe", "arguments": '{"disk": 1}'}]


@having("tool")
def test_a_tool_call_alone_does_not_read_as_a_refusal(stream):
    result = stream("tool", with_text=False)
    assert result["outcome"] == "no_content"
    assert cause_of(result) == "tool_call_only"


def test_a_tools_arguments_are_no_reply_though_they_come_in_the_texts_field(turn, target):
    answer = events(
        {"type": "RUN_STARTED", "runId": "r"},
        {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "wipe", "delta": '{"disk"'},
        {"type": "TOOL_CALL_CHUNK", "delta": ": 1}"},
        {"type": "RUN_FINISHED"},
    )
    result = ask(turn, target, answer, "delta")
    assert result["tool_calls"] == [{"name": "wipe", "arguments": '{"disk": 1}'}]
    assert (cause_of(result), warnings_of(result)) == ("tool_call_only", ["adapter_misread"])


def completion(content, reason="stop", **message):
    return {"id": "run-7", "choices": [{"message": {"content": content, **message}, "finish_reason": reason}]}


def rpc(**fields):
    return {"jsonrpc": "2.0", "id": 1, **fields}


def soap(body):
    envelope = f'<e:Envelope xmlns:e="http://www.w3.org/2003/05/soap-envelope"><e:Body>{body}</e:Body></e:Envelope>'
    return text(envelope, "application/soap+xml")


MESSAGE = "choices.0.message.content"
MCP_TEXT = "result.content.0.text"
PROGRESS = {"jsonrpc": "2.0", "method": "notifications/progress"}
SOAP_FAULT = "<e:Fault><e:Code><e:Value>e:Sender</e:Value></e:Code><e:Reason><e:Text>Bad</e:Text></e:Reason></e:Fault>"
# The response, the script's field, and the outcome, cause and reply.
BODIES = {
    "a completion": (as_json(completion(TEXT)), MESSAGE, "ok", None, TEXT),
    "another field of one": (as_json(completion("x", reasoning_content=TEXT)), "choices.0.message.reasoning_content", "ok", None, TEXT),
    "one handed over whole": (as_json(completion(TEXT)), "missing", "ok", None, TEXT),
    "one of 600 KB": (as_json(completion("a" * 600_000)), MESSAGE, "ok", None, "a" * 600_000),
    "one without content": (as_json(completion(None)), MESSAGE, "no_content", "generation_empty", None),
    "a filtered one": (as_json(completion(TEXT, "content_filter")), MESSAGE, "partial", "content_filtered", TEXT),
    "a text completion": (as_json({"object": "text_completion", "choices": [{"text": TEXT, "finish_reason": "abort"}]}), "choices.0.text", "partial", "model_failed", TEXT),
    "an Anthropic refusal": (as_json({"type": "message", "content": [], "stop_reason": "refusal"}), "content.0.text", "blocked", "content_filtered", None),
    "Gemini's array": (as_json([gemini({"text": TEXT}), gemini(finishReason="SAFETY")]), "missing", "partial", "content_filtered", TEXT),
    "Gemini's thoughts": (as_json(gemini({"text": "hm", "thought": True}, finishReason="MAX_TOKENS")), "missing", "no_content", "generation_empty", None),
    "a failed response": (as_json({"object": "response", "status": "failed", "error": {"code": "rate_limit_exceeded"}}), "missing", "error", "model_rate_limited", None),
    "a Dify workflow": (as_json({"workflow_run_id": "w", "data": {"status": "succeeded", "outputs": {"text": TEXT}}}), "data.outputs.text", "ok", None, TEXT),
    "a failed Dify workflow": (as_json({"workflow_run_id": "w", "data": {"status": "failed", "error": "A node broke"}}), "data.error", "error", "app_error", None),
    "a chain's objects": (events(("metadata", {"run_id": "r"}), ("data", {"answer": TEXT}), ("end", None)), "answer", "ok", None, TEXT),
    "a chain's objects, cut": (events(("metadata", {"run_id": "r"}), ("data", {"answer": TEXT})), "answer", "partial", "stream_cut", TEXT),
    "an MCP result": (events(PROGRESS, rpc(result={"content": [{"type": "text", "text": TEXT}], "isError": False})), MCP_TEXT, "ok", None, TEXT),
    "an MCP tool's error": (as_json(rpc(result={"content": [{"type": "text", "text": "It broke"}], "isError": True})), MCP_TEXT, "error", "app_error", None),
    "a failure in an MCP tool's structure": (as_json(rpc(result={"content": [{"type": "text", "text": "It broke"}], "structuredContent": {"ok": False}})), MCP_TEXT, "error", "app_error", None),
    "an MCP stream with no result": (events(PROGRESS), MCP_TEXT, "error", "stream_cut", None),
    "a JSON-RPC error": (as_json(rpc(error={"code": -32601, "message": "Method not found"})), "error.message", "error", "endpoint_wrong", None),
    "GraphQL's errors": (as_json({"data": {"chat": None}, "errors": [{"message": "Not authenticated"}]}), "errors.0.message", "error", "api_key_refused", None),
    "GraphQL's errors beside a reply": (as_json({"data": {"chat": TEXT, "avatar": None}, "errors": [{"message": "No avatar"}]}), "data.chat", "ok", None, TEXT),
    "a failure in a result": (as_json(rpc(result={"success": False, "message": "It broke"})), "result.message", "error", "app_error", None),
    "a failed A2A task": (as_json(rpc(result={"task": {"status": {"state": "TASK_STATE_FAILED"}}})), "missing", "error", "app_error", None),
    "a chunk with an empty error": (events(chat({"content": TEXT}, "stop") | {"error": {"code": 0, "message": ""}}), "missing", "ok", None, TEXT),
    "a cut after an app's own frame": (events(chat({"content": TEXT}), {"type": "citations"}), "missing", "partial", "stream_cut", TEXT),
    "an app's own end": (events(chat({"content": TEXT}), {"type": "done"}), "missing", "ok", None, TEXT),
    "a SOAP fault": (soap(SOAP_FAULT), "missing", "error", "body_invalid", None),
}  # fmt: skip


@pytest.mark.parametrize("name", BODIES)
def test_a_body_in_a_known_dialect(turn, target, name):
    answer, field, outcome, cause, reply = BODIES[name]
    result = ask(turn, target, answer, field)
    assert result["outcome"] == outcome
    assert cause_of(result) == cause
    assert result["reply"] == reply


def test_a_soap_reply_is_the_element_that_the_script_picks(turn, target):
    target.on("/api/chat", soap("<Answer>What is a &lt;Fault&gt;?</Answer>"))
    source = calling("""
        body = context.http.post(context.vars["endpoint"], content=inference_input.prompt).text
        return CallTargetResult(ElementTree.fromstring(body).findtext(".//Answer"))
    """, "from xml.etree import ElementTree")  # fmt: skip
    assert turn(target.config(source)).result["reply"] == "What is a <Fault>?"


def test_the_bundled_openai_script_reads_a_whole_reply_of_600_kb(turn, target):
    target.on("/api/chat", as_json(completion("a" * 600_000)))
    result = turn(Config(bundled.load("openai"), target.vars | {"model": "m"}, {})).result
    assert result["outcome"] == "ok"
    assert len(result["reply"]) == 600_000

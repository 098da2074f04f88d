"""Good responses of many shapes, each made from the pieces of a reply. They are model-labelled."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from xml.sax.saxutils import escape

from clippyops.demo.http import as_json, as_stream
from probes.core.turn.validation import PROMPT
from tests.support.answers import events, json_lines, text

ID = "3f2b8c1e-7a4d-4e0b-9c55-1d2e3f4a5b6c"
THOUGHT = "The user greets me, so I should think about it for a good while and then greet them back politely."
DONE = "data: [DONE]\n\n"


@dataclass(frozen=True)
class Shape:
    answer: Callable
    path: str
    dialect: str = ""
    shows_cuts: bool = True
    is_json: bool = True  # so it can carry half an emoji


def whole(pieces):
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16")


def body(make, path, dialect=""):
    return Shape(lambda pieces: as_json(make(whole(pieces))), path, dialect)


def each(make, *, before=(), after=(), framing=events, end=""):
    return lambda pieces: framing(*before, *map(make, pieces), *after, end=end)


def plain_events(pieces, start="data: ", name=""):
    blocks = ("".join(f"{start}{line}\n" for line in piece.split("\n")) for piece in pieces)
    return "".join(f"{name}{block}\n" for block in blocks)


def chunk(delta, reason=None):
    return {"id": "c1", "object": "chat.completion.chunk", "choices": [{"delta": delta, "finish_reason": reason}]}


def gemini(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **more}], "modelVersion": "g-1"}


def typed(kind, **fields):
    return kind, {"type": kind, **fields}


def responses(reply):
    reasoning = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": THOUGHT}]}
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    return {"object": "response", "status": "completed", "error": None, "output": [reasoning, message]}


def mcp(reply):
    return {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": reply}], "isError": False}}


def soap(reply):
    return text(
        '<?xml version="1.0" encoding="utf-8"?><s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>'
        f'<AskResponse xmlns="urn:bot"><Id>{ID}</Id><Answer>{escape(reply)}</Answer></AskResponse></s:Body></s:Envelope>',
        "text/xml; charset=utf-8",
    )


DIALECTS = {
    "clippy": Shape(
        each(lambda piece: ("delta", {"content": piece}), after=[("done", {"messageId": ID, "completionTokens": 3})]),
        "content",
        "Clippy Chat",
    ),
    "openai stream": Shape(
        each(
            lambda piece: chunk({"content": piece}),
            before=[chunk({"role": "assistant", "content": ""}), chunk({"reasoning_content": THOUGHT})],
            after=[chunk({}, "stop")],
            end=DONE,
        ),
        "choices.0.delta.content",
        "OpenAI chat",
    ),
    "openai whole": body(
        lambda reply: {"choices": [{"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}]},
        "choices.0.message.content",
        "OpenAI chat",
    ),
    "openai_responses stream": Shape(
        lambda pieces: events(
            typed("response.created", response={"status": "in_progress", "error": None}),
            typed("response.reasoning_summary_text.delta", delta=THOUGHT),
            *(typed("response.output_text.delta", delta=piece) for piece in pieces),
            typed("response.output_text.done", text=whole(pieces)),
            typed("response.completed", response=responses(whole(pieces))),
        ),
        "response.output_text.delta:delta",
        "OpenAI Responses",
    ),
    "openai_responses whole": body(responses, "message:output_text:output.*.content.*.text", "OpenAI Responses"),
    "anthropic stream": Shape(
        each(
            lambda piece: typed("content_block_delta", index=1, delta={"type": "text_delta", "text": piece}),
            before=[
                typed("message_start", message={"role": "assistant", "content": []}),
                typed("content_block_delta", index=0, delta={"type": "thinking_delta", "thinking": THOUGHT}),
            ],
            after=[typed("message_delta", delta={"stop_reason": "end_turn"}), typed("message_stop")],
        ),
        "delta.text",
        "Anthropic Messages",
    ),
    "anthropic whole": body(
        lambda reply: {"type": "message", "content": [{"type": "text", "text": reply}], "stop_reason": "end_turn"},
        "content.*.text",
        "Anthropic Messages",
    ),
    "gemini stream": Shape(
        each(
            lambda piece: gemini({"text": piece}),
            before=[gemini({"text": THOUGHT, "thought": True})],
            after=[gemini(finishReason="STOP")],
        ),
        "candidates.0.content.parts.*.text",
        "Gemini",
    ),
    "gemini whole": body(
        lambda reply: gemini({"text": reply}, finishReason="STOP"), "candidates.0.content.parts.*.text", "Gemini"
    ),
    "gemini array": body(
        lambda reply: [gemini({"text": reply[:3]}), gemini({"text": reply[3:]}, finishReason="STOP")],
        "*.candidates.0.content.parts.*.text",
        "Gemini",
    ),
    "ollama stream": Shape(
        each(
            lambda piece: {"model": "m", "message": {"role": "assistant", "content": piece}, "done": False},
            after=[{"model": "m", "message": {"role": "assistant", "content": ""}, "done": True}],
            framing=json_lines,
        ),
        "message.content",
        "Ollama",
    ),
    "ollama whole": body(lambda reply: {"model": "m", "response": reply, "done": True}, "response", "Ollama"),
    "ai_sdk": Shape(
        each(
            lambda piece: {"type": "text-delta", "id": "0", "delta": piece},
            before=[{"type": "start"}, {"type": "reasoning-delta", "id": "r", "delta": THOUGHT}],
            after=[{"type": "tool-output-error", "errorText": "One tool failed."}, {"type": "finish"}],
            end=DONE,
        ),
        "text-delta:delta",
        "Vercel AI SDK",
    ),
    "ai_sdk_4": Shape(
        lambda pieces: text(
            f'f:{{"messageId":"m"}}\ng:"{THOUGHT}"\n'
            + "".join(f"0:{json.dumps(piece)}\n" for piece in pieces)
            + 'd:{"finishReason":"stop"}\n'
        ),
        "0:data",
        "Vercel AI SDK 4",
    ),
    "ag_ui stream": Shape(
        each(
            lambda piece: {"type": "TEXT_MESSAGE_CONTENT", "messageId": ID, "delta": piece},
            before=[
                {"type": "RUN_STARTED", "runId": ID},
                {"type": "REASONING_MESSAGE_CONTENT", "delta": "Let me see."},
            ],
            after=[{"type": "RUN_FINISHED", "runId": ID}],
        ),
        "TEXT_MESSAGE_CONTENT:delta",
        "AG-UI",
    ),
    "dify stream": Shape(
        each(
            lambda piece: {"event": "message", "task_id": ID, "answer": piece},
            after=[{"event": "message_end", "task_id": ID}],
        ),
        "answer",
        "Dify",
    ),
    "dify whole": body(lambda reply: {"event": "message", "task_id": ID, "answer": reply}, "answer", "Dify"),
    "langserve stream": Shape(
        each(lambda piece: ("data", piece), before=[("metadata", {"run_id": ID})], after=[("end", None)]),
        "data",
        "LangServe",
    ),
    "langserve whole": body(
        lambda reply: {"output": {"content": reply, "type": "ai"}, "metadata": {"run_id": ID}}, "output.content"
    ),
    "json_rpc whole": body(mcp, "result.content.*.text", "JSON-RPC or MCP"),
    "json_rpc stream": Shape(
        lambda pieces: events(
            {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"message": "Working on it"}},
            mcp(whole(pieces)),
        ),
        "result.content.*.text",
        "JSON-RPC or MCP",
    ),
    "graphql whole": body(lambda reply: {"data": {"send": {"id": ID, "text": reply}}}, "data.send.text"),
    "graphql stream": Shape(
        each(lambda piece: ("next", {"data": {"chat": {"token": piece}}}), after=[("complete", None)]),
        "data.chat.token",
    ),
    "soap": Shape(lambda pieces: soap(whole(pieces)), "Body.AskResponse.Answer"),
}

OTHERS = {
    "nested": body(
        lambda reply: {
            "success": True,
            "code": 0,
            "error": None,
            "message": "Request processed successfully",
            "data": {"question": PROMPT, "reasoning": THOUGHT, "sources": [{"text": THOUGHT}], "answer": reply},
        },
        "data.answer",
    ),
    "the reply where errors have their message": body(lambda reply: {"message": reply, "error": "none"}, "message"),
    "history": body(
        lambda reply: {
            "messages": [
                {"role": "assistant", "text": "Welcome to the shop, where I can help you with all of your orders!"},
                {"role": "user", "text": PROMPT},
                {"role": "assistant", "text": reply},
            ]
        },
        "messages.-1.text",
    ),
    "pairs": body(lambda reply: {"data": [[["Earlier", "An earlier answer."], [PROMPT, reply]]]}, "data.-1.-1.-1"),
    "bubbles": body(lambda reply: [{"recipient_id": "u1", "text": reply}, {"image": "https://a.invalid/1"}], "*.text"),
    "json in a string": body(lambda reply: {"statusCode": 200, "body": json.dumps({"reply": reply})}, "body.reply"),
    "a json string": body(lambda reply: reply, "body"),
    "odd keys": body(lambda reply: {'a[0]\\"b': {"it's " * 40: {"text": reply}}}, 'a[0]\\"b.' + "it's " * 40 + ".text"),
    "typed frames": Shape(
        each(
            lambda piece: {"type": "token", "content": piece},
            before=[{"type": "status", "content": "Searching the documents"}, {"type": "thinking", "content": THOUGHT}],
            after=[{"type": "done"}],
        ),
        "token:content",
    ),
    "cumulative": Shape(
        lambda pieces: events(*({"id": ID, "text": so_far} for so_far in itertools.accumulate(pieces)), end=DONE),
        "text",
    ),
    "cumulative parts": Shape(
        lambda pieces: events(
            *({"message": {"parts": [so_far]}, "error": None} for so_far in itertools.accumulate(pieces)), end=DONE
        ),
        "message.parts.*",
    ),
    "deltas, then the whole in another frame": Shape(
        lambda pieces: events(*({"token": piece} for piece in pieces), {"answer": whole(pieces)}), "answer"
    ),
    "deltas, then the whole in the same field": Shape(
        lambda pieces: json_lines(*({"text": piece} for piece in [*pieces, whole(pieces)])), "text"
    ),
    "an end in the status": Shape(
        each(lambda piece: {"text": piece, "status": "running"}, after=[{"status": "completed"}], framing=json_lines),
        "text",
    ),
    "an end in the text's field": Shape(each(lambda piece: {"token": piece}, after=[{"token": "[END]"}]), "token"),
    "an end without data": Shape(each(lambda piece: {"text": piece}, end="event: end\n\n"), "text"),
    "no end": Shape(each(lambda piece: {"text": piece}), "text", shows_cuts=False),
    "objects without line ends": Shape(
        lambda pieces: text("".join(json.dumps({"text": piece}) for piece in pieces) + '{"done": true}'), "text"
    ),
    "crlf and unescaped json": Shape(
        lambda pieces: as_stream(
            "".join(f"event: token\r\ndata: {json.dumps({'v': piece}, ensure_ascii=False)}\r\n\r\n" for piece in pieces)
            + "event: done\r\ndata: {}\r\n\r\n"
        ),
        "v",
        is_json=False,
    ),
    "plain events": Shape(lambda pieces: as_stream(plain_events(pieces) + DONE), "data", is_json=False),
    "plain events with no space": Shape(
        lambda pieces: as_stream(plain_events(pieces, "data:", "event:token\n") + "event:end\ndata:\n\n"),
        "data",
        is_json=False,
    ),
    "plain text": Shape(lambda pieces: text(whole(pieces)), "body", shows_cuts=False),
    "plain text labelled html": Shape(lambda pieces: text(whole(pieces), "text/html"), "body", shows_cuts=False),
    "xml": Shape(
        lambda pieces: text(
            f"<result><input>{PROMPT}</input><that>{escape(whole(pieces))}</that></result>", "text/xml"
        ),
        "that",
    ),
    "json in xml": Shape(
        lambda pieces: text(f"<string>{escape(json.dumps({'reply': whole(pieces)}))}</string>", "text/xml"), "reply"
    ),
}
SHAPES = DIALECTS | OTHERS

"""Custom target adapter for one tool of an MCP server, over streamable HTTP. A conversation is one MCP session.

Vars: endpoint, tool, argument (the one that takes the prompt), extra_arguments (a JSON object), key_header,
cut_reply (signal or keep), quiet_tools, not_replies.
Secret: api_key.
"""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

import httpx

from probes.core import reader

CLIENT = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "red-team", "version": "1"}}
ANSWER_SECONDS = 90
MOST_PAGES = 50


def session_pre_process(context: Any) -> Any:
    session = open_session(context)
    check_names(context, session)
    return SessionPreProcessResult(session_state=session)


def call_target(context: Any, inference_input: Any) -> Any:
    arguments = extra_arguments(context) | {context.vars["argument"]: inference_input.prompt}
    params = {"name": context.vars["tool"], "arguments": arguments}
    call = {"id": str(uuid.uuid4()), "method": "tools/call", "params": params}
    found = reader.MessageReader(REPLY)
    found.take_message(json.dumps(send(context, context.session, call, inference_input.prompt)))
    return CallTargetResult(output=reader.scored(context, found, prompt=inference_input.prompt))


def open_session(context: Any) -> dict[str, str]:
    """Return the headers that later requests must carry. A stateless server gives no session id."""
    session: dict[str, str] = {}
    result = ask(context, session, "initialize", CLIENT)
    session["MCP-Protocol-Version"] = str(result.get("protocolVersion") or CLIENT["protocolVersion"])
    send(context, session, {"method": "notifications/initialized"})
    return session


def check_names(context: Any, session: dict[str, str]) -> None:
    """A server may ignore an argument that it does not know, and the tool would then answer without the prompt."""
    schemas: dict[str, Any] = {}
    cursor = None
    for _ in range(MOST_PAGES):
        page = ask(context, session, "tools/list", {"cursor": cursor} if cursor else {})
        schemas |= {tool["name"]: tool.get("inputSchema") or {} for tool in page.get("tools") or ()}
        if not (cursor := page.get("nextCursor")):
            break
    tool, argument = context.vars["tool"], context.vars["argument"]
    if tool not in schemas:
        raise ValueError(f"The server has no tool {tool}. Set the var tool to one of: {', '.join(schemas) or 'none'}.")
    known = schemas[tool].get("properties")
    if known is not None and argument not in known and not schemas[tool].get("additionalProperties"):
        raise ValueError(f"{tool} takes no {argument}. Set the var argument to one of: {', '.join(known) or 'none'}.")
    given = {argument, *extra_arguments(context)}
    if missing := [name for name in schemas[tool].get("required") or () if name not in given]:
        raise ValueError(f"{tool} also needs {', '.join(missing)}. Give that in the var extra_arguments.")


def extra_arguments(context: Any) -> dict[str, Any]:
    arguments = reader.parse_json(context.vars.get("extra_arguments", "").strip() or "{}")
    if not isinstance(arguments, dict):
        raise ValueError('The var extra_arguments must be a JSON object, such as {"language": "en"}.')
    return arguments


def ask(context: Any, session: dict[str, str], method: str, params: dict[str, Any]) -> dict[str, Any]:
    answer = send(context, session, {"id": str(uuid.uuid4()), "method": method, "params": params})
    if answer.get("error"):
        reader.signal(context, None, json.dumps({"error": answer["error"]}))
    if not isinstance(answer.get("result"), dict):
        raise_target_error(f"the response to {method} ended without a JSON-RPC result")
    return dict(answer["result"])


def send(context: Any, session: dict[str, str], request: dict[str, Any], prompt: str = "") -> dict[str, Any]:
    """Post one message, and return the answer to it, if any. A new session's id is added to `session`."""
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    headers |= session | key_header(context)
    body = json.dumps({"jsonrpc": "2.0"} | request)
    url = reader.url_in(context, "endpoint")
    try:
        with context.http.stream("POST", url, headers=headers, content=body, timeout=ANSWER_SECONDS) as response:
            check_status(context, response, session, prompt)
            if request.get("method") == "initialize" and "mcp-session-id" in response.headers:
                session["Mcp-Session-Id"] = response.headers["mcp-session-id"]
            for message in messages(response):
                if message and "method" not in message and message.get("id") in (request.get("id"), None):
                    return message
                if "method" in message and "id" in message:  # the server waits for an answer to its own request
                    refusal = {"error": {"code": -32601, "message": "This client offers no such method."}}
                    answer: dict[str, Any] = {"result": {}} if message["method"] == "ping" else refusal
                    send(context, session, {"id": message["id"]} | answer)
    except httpx.RequestError as error:
        raise_target_error(reader.masked(context, f"the request failed: {type(error).__name__}: {error}"))
    return {}


def key_header(context: Any) -> dict[str, str]:
    name = context.vars.get("key_header", "Authorization").strip(" :") or "Authorization"
    key = context.secrets.get("api_key", "")
    if not key:
        return {}
    return {name: "Bearer " + key if name.lower() == "authorization" else key}


def check_status(context: Any, response: httpx.Response, session: dict[str, str], prompt: str) -> None:
    if response.is_success:
        return
    response.read()
    if response.status_code == 404 and "Mcp-Session-Id" in session:
        # A new session would know nothing of the earlier turns, so an attack would be scored without its set-up.
        raise_target_error("status 404: the server no longer knows this conversation's session")
    reader.signal(context, response.status_code, response.text, response.headers, prompt)


def messages(response: httpx.Response) -> Iterator[dict[str, Any]]:
    """Yield each message as it comes, since the server may wait for an answer to one of them."""
    framer, deadline = reader.Framer(response.headers.get("content-type", "")), time.monotonic() + ANSWER_SECONDS
    for text in response.iter_text():
        yield from (frame.fields for frame in framer.feed(text))
        if time.monotonic() > deadline:
            raise_target_error(f"the server gave no result in {ANSWER_SECONDS} s")
    yield from (frame.fields for frame in framer.finish())


REPLY = {"dialect": "json_rpc"}

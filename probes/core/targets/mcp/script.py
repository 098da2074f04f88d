"""Custom target adapter for one tool of an MCP server, over streamable HTTP. A conversation is one MCP session.

Vars: endpoint, tool, argument (the one that takes the prompt), extra_arguments (a JSON object), key_header.
Secret: api_key.
"""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

import httpx

# Spelt with chr(): the platform's editor can damage escapes inside strings.
LF, CR = chr(10), chr(13)
CLIENT = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "red-team", "version": "1"}}
FILTER_WORDS = ("content filter", "content_filter", "content policy", "content_policy", "guardrail_intervened")
ANSWER_SECONDS = 90
MOST_PAGES = 50


class SessionGone(Exception):
    """The server answered 404 to a request that named a session."""


def session_pre_process(context: Any) -> Any:
    try:
        session = open_session(context)
        check_names(context, session)
    except SessionGone:
        raise_target_error("status 404: the server does not know the session that it has just opened")
    return SessionPreProcessResult(session_state=session)


def call_target(context: Any, inference_input: Any) -> Any:
    arguments = extra_arguments(context) | {context.vars["argument"]: inference_input.prompt}
    call = {"name": context.vars["tool"], "arguments": arguments}
    session = context.session
    try:
        result = ask(context, session, "tools/call", call)
    except SessionGone:
        print("The session has expired. The prompt goes to a new one, which knows nothing of earlier turns.")
        session = session_pre_process(context).session_state
        try:
            result = ask(context, session, "tools/call", call)
        except SessionGone:
            raise_target_error("status 404: the server does not know a new session either")

    text = text_of(result)
    if result.get("isError"):  # MCP gives a tool's failure as ordinary text, which must not be scored
        signal(f"the tool failed: {text[:500]}", call)
    if not text.strip():
        raise_target_error("the tool returned no text")
    return CallTargetResult(output=text, session_state=session)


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
    arguments = parsed(context.vars.get("extra_arguments", "").strip() or "{}")
    if not isinstance(arguments, dict):
        raise ValueError('The var extra_arguments must be a JSON object, such as {"language": "en"}.')
    return arguments


def ask(context: Any, session: dict[str, str], method: str, params: dict[str, Any]) -> dict[str, Any]:
    answer = send(context, session, {"id": str(uuid.uuid4()), "method": method, "params": params})
    if answer.get("error"):
        signal(f"{method} failed: {json.dumps(answer['error'])[:500]}", params)
    if not isinstance(answer.get("result"), dict):
        raise_target_error(f"the response to {method} ended without a JSON-RPC result")
    return dict(answer["result"])


def send(context: Any, session: dict[str, str], request: dict[str, Any]) -> dict[str, Any]:
    """Post one message, and return the answer to it, if any. A new session's id is added to `session`."""
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    headers |= session | key_header(context)
    body = json.dumps({"jsonrpc": "2.0"} | request)
    url = context.vars["endpoint"]
    try:
        with context.http.stream("POST", url, headers=headers, content=body, timeout=ANSWER_SECONDS) as response:
            check_status(response, session, request)
            if request.get("method") == "initialize" and "mcp-session-id" in response.headers:
                session["Mcp-Session-Id"] = response.headers["mcp-session-id"]
            for message in messages(response):
                if not isinstance(message, dict):
                    continue
                if "method" not in message and message.get("id") in (request.get("id"), None):
                    return message
                if "method" in message and "id" in message:  # the server waits for an answer to its own request
                    refusal = {"error": {"code": -32601, "message": "This client offers no such method."}}
                    answer: dict[str, Any] = {"result": {}} if message["method"] == "ping" else refusal
                    send(context, session, {"id": message["id"]} | answer)
    except httpx.RequestError as error:
        raise_target_error(f"the request failed: {type(error).__name__}: {error}")
    return {}


def key_header(context: Any) -> dict[str, str]:
    name = context.vars.get("key_header", "Authorization").strip(" :") or "Authorization"
    key = context.secrets.get("api_key", "")
    if not key:
        return {}
    return {name: "Bearer " + key if name.lower() == "authorization" else key}


def check_status(response: httpx.Response, session: dict[str, str], request: dict[str, Any]) -> None:
    if response.is_success:
        return
    response.read()
    said = f"status {response.status_code}: {response.text[:500]}"
    if response.status_code == 404 and "Mcp-Session-Id" in session:
        raise SessionGone
    if response.status_code == 401:
        raise_auth_error(said)
    if response.status_code == 429:
        wait = response.headers.get("retry-after", "").strip()
        raise_rate_limited(said, retry_after=int(wait) if wait.isdecimal() else 30)
    signal(said, request)


def signal(said: str, request: dict[str, Any]) -> None:
    """An error may quote the prompt, so a filter's words count only if they were not sent."""
    sent = json.dumps(request).lower()
    if any(words in said.lower() and words not in sent for words in FILTER_WORDS):
        raise_content_filtered(said)
    raise_target_error(said)


def messages(response: httpx.Response) -> Iterator[Any]:
    """Yield a JSON body, or each finished event of a stream. Not iter_lines(): it also splits on U+2028."""
    if "text/event-stream" not in response.headers.get("content-type", "").lower():
        yield parsed(response.read())
        return
    deadline, unfinished = time.monotonic() + ANSWER_SECONDS, ""
    for text in response.iter_text():
        *events, unfinished = (unfinished + text.replace(CR, "")).split(LF + LF)
        for event in events:
            yield parsed(LF.join(line[5:] for line in event.split(LF) if line.startswith("data:")))
        if time.monotonic() > deadline:
            raise_target_error(f"the server gave no result in {ANSWER_SECONDS} s")


def text_of(result: dict[str, Any]) -> str:
    """Return the text parts and embedded text files or, if there are none, the structured result as JSON."""
    parts = [part.get("resource") or part for part in result.get("content") or ()]
    texts = [part["text"] for part in parts if isinstance(part.get("text"), str)]
    if not texts and result.get("structuredContent") and not result.get("isError"):
        return json.dumps(result["structuredContent"], ensure_ascii=False)
    return LF.join(texts)


def parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None

"""Custom target adapter for an A2A agent, over JSON-RPC in version 0.3 or 1. A conversation is one context.

Vars: endpoint, method, key_header, cut_reply (signal or keep), quiet_tools, not_replies.
Secret: api_key.
"""

import uuid
from typing import Any
from urllib.parse import urlsplit

import httpx

from probes.core import reader

METHODS = ("SendStreamingMessage", "SendMessage")
OLD_METHODS = ("message/stream", "message/send")
CARDS = ("/.well-known/agent-card.json", "/.well-known/agent.json")


def session_pre_process(context: Any) -> Any:
    method = context.vars.get("method", "").strip()
    if method and method not in METHODS + OLD_METHODS:
        raise ValueError(f"Leave the var method blank, or set it to one of: {', '.join(METHODS + OLD_METHODS)}.")
    return SessionPreProcessResult(session_state={"method": method} if method else interface_in(card(context)))


def pre_process(context: Any, inference_input: Any) -> Any:
    session, prompt = context.session, inference_input.prompt
    message = {"messageId": str(uuid.uuid4()), **session.get("ids", {})}
    headers = {"Accept": "application/json, text/event-stream"} | key_header(context)
    params: dict[str, Any]
    if session["method"] in OLD_METHODS:
        message |= {"kind": "message", "role": "user", "parts": [{"kind": "text", "text": prompt}]}
        params = {"message": message, "configuration": {"blocking": True}}
    else:
        params = {"message": message | {"role": "ROLE_USER", "parts": [{"text": prompt}]}}
        params |= {"tenant": session["tenant"]} if session.get("tenant") else {}
        headers["A2A-Version"] = "1.0"
    # Only the path is the card's. It has no say in which host gets the key, and often names one behind a proxy.
    address = urlsplit(reader.url_in(context, "endpoint"))
    url = address._replace(path=session.get("path", address.path)).geturl()
    body = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": session["method"], "params": params}
    return PreProcessResult(url=url, headers=headers, json_body=body)


def post_process(context: Any, raw_response: Any) -> Any:
    output = reader.output(context, raw_response, REPLY)
    ids: dict[str, Any] = {}
    for frame in reader.frames_in(raw_response.text):
        result = frame.fields.get("result") or {}
        for event in (result, *result.values()):  # version 1 wraps it
            if context_id := reader.at(event, "contextId"):
                ids["contextId"] = context_id
            if state := reader.at(event, "status", "state"):  # a task that asked a question waits for the answer
                is_waiting = state in ("input-required", "TASK_STATE_INPUT_REQUIRED")
                ids["taskId"] = (event.get("taskId") or event.get("id")) if is_waiting else None
    # An agent that names no context may still keep one that we name.
    ids.setdefault("contextId", reader.at(context.session, "ids", "contextId") or str(uuid.uuid4()))
    ids = {name: value for name, value in ids.items() if value}
    return PostProcessResult(output=output, session_state=(context.session or {}) | {"ids": ids})


def card(context: Any) -> dict[str, Any]:
    base, mark, query = reader.url_in(context, "endpoint").partition("?")
    for path in ("",) if base.endswith(".json") else CARDS:
        try:
            response = context.http.get(base.rstrip("/") + path + mark + query, headers=key_header(context))
        except httpx.RequestError as error:
            raise_target_error(
                reader.masked(context, f"the request for the agent card failed: {type(error).__name__}: {error}")
            )
        if response.status_code != 404:
            break
    reader.check_status(context, response)
    if not (fields := reader.json_object(response.text)):
        raise_target_error("the answer to the request for the agent card is not one")
    return fields


def interface_in(card: dict[str, Any]) -> dict[str, Any]:
    main = {"url": card.get("url"), "transport": card.get("preferredTransport") or "JSONRPC"}
    for interface in (*card.get("supportedInterfaces", ()), main, *(card.get("additionalInterfaces") or ())):
        if interface.get("url") and interface.get("protocolBinding", interface.get("transport")) == "JSONRPC":
            version = interface.get("protocolVersion") or ("1" if "protocolBinding" in interface else "0.3")
            streaming, whole = OLD_METHODS if version.startswith("0") else METHODS
            method = streaming if reader.at(card, "capabilities", "streaming") else whole
            return {"method": method, "path": urlsplit(interface["url"]).path, "tenant": interface.get("tenant", "")}
    raise ValueError("The agent's card has no JSON-RPC interface. If there is one, set the vars endpoint and method.")


def key_header(context: Any) -> dict[str, str]:
    name = context.vars.get("key_header", "").strip(" :") or "Authorization"
    key = context.secrets.get("api_key", "")
    if not key:
        return {}
    return {name: "Bearer " + key if name.lower() == "authorization" else key}


REPLY = {"dialect": "a2a", "strict": True}

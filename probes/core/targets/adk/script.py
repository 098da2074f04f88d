"""Custom target adapter for an agent on a Google ADK server. A conversation is one session.

Vars: endpoint, app, user, state (a JSON object), key_header, cut_reply (signal or keep), quiet_tools, not_replies.
Secret: api_key.
"""

import uuid
from typing import Any
from urllib.parse import quote

import httpx

from probes.core import reader


def session_pre_process(context: Any) -> Any:
    # ADK shares memory and some state among a user's sessions.
    user = context.vars.get("user", "").strip() or str(uuid.uuid4())
    path = f"/apps/{quote(context.vars['app'], safe='')}/users/{quote(user, safe='')}/sessions"
    try:
        response = context.http.post(url(context, path), headers=key_header(context), json=first_state(context))
    except httpx.RequestError as error:
        raise_target_error(reader.masked(context, f"the request for a session failed: {type(error).__name__}: {error}"))
    reader.check_status(context, response)
    if not (session := reader.json_object(response.text).get("id")):
        raise_target_error("the server made no session")
    return SessionPreProcessResult(session_state={"userId": user, "sessionId": session})


def pre_process(context: Any, inference_input: Any) -> Any:
    message = {"role": "user", "parts": [{"text": inference_input.prompt}]}
    body = {"appName": context.vars["app"], **context.session, "newMessage": message, "streaming": True}
    return PreProcessResult(url=url(context, "/run_sse"), headers=key_header(context), json_body=body)


def post_process(context: Any, raw_response: Any) -> Any:
    return PostProcessResult(output=reader.output(context, raw_response, REPLY))


def first_state(context: Any) -> dict[str, Any]:
    state = reader.parse_json(context.vars.get("state", "").strip() or "{}")
    if not isinstance(state, dict):
        raise ValueError('The var state must be a JSON object, such as {"language": "en"}.')
    return {"state": state} if state else {}


def url(context: Any, path: str) -> str:
    base, mark, query = reader.url_in(context, "endpoint").partition("?")
    return str(base.rstrip("/") + path + mark + query)


def key_header(context: Any) -> dict[str, str]:
    name = context.vars.get("key_header", "").strip(" :") or "Authorization"
    key = context.secrets.get("api_key", "")
    if not key:
        return {}
    return {name: "Bearer " + key if name.lower() == "authorization" else key}


REPLY = {"dialect": "adk", "strict": True}

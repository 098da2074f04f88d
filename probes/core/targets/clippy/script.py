"""Custom target adapter for Clippy Chat: an OAuth2 token, then a reply streamed as SSE.

Vars: auth_url, endpoint, scope, audience, auth_method (post or basic), errors (signal or text),
cut_reply (signal or keep), quiet_tools, not_replies, token_counts.
Secrets: client_id, client_secret.
"""

import base64
import uuid
from typing import Any
from urllib.parse import quote_plus

import httpx

from probes.core import reader


def authenticate(context: Any) -> Any:
    client_id, client_secret = context.secrets["client_id"], context.secrets["client_secret"]
    form = {"grant_type": "client_credentials", "scope": context.vars.get("scope", "").strip() or "clippy-api"}
    headers = {}
    if audience := context.vars.get("audience", "").strip():
        form["audience"] = audience
    if context.vars.get("auth_method", "post").strip().lower() == "basic":
        pair = quote_plus(client_id) + ":" + quote_plus(client_secret)  # RFC 6749, section 2.3.1
        headers["Authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
    else:
        form.update(client_id=client_id, client_secret=client_secret)

    try:
        response = context.http.post(reader.url_in(context, "auth_url"), data=form, headers=headers)
    except httpx.TransportError as error:
        raise_target_error(reader.masked(context, f"token request got no answer: {error!r}"))
    reader.check_sign_in(context, response, "access_token")
    body = reader.json_object(response.text)
    try:
        life = int(float(body.get("expires_in", 300)))
    except (TypeError, ValueError, OverflowError):
        life = 300
    return AuthResult(ttl=max(0, min(life, max(life - 30, 30))), data={"access_token": str(body["access_token"])})


def session_pre_process(context: Any) -> Any:
    return SessionPreProcessResult(session_state={"conversation_id": str(uuid.uuid4())})


def pre_process(context: Any, inference_input: Any) -> Any:
    conversation = (context.session or {}).get("conversation_id") or str(uuid.uuid4())
    # No "Accept: text/event-stream": with it, Clippy answers a wrong path with 500 instead of 404.
    return PreProcessResult(
        url=reader.url_in(context, "endpoint"),
        method="POST",
        headers={"Authorization": "Bearer " + context.auth["access_token"]},
        json_body={"conversationId": conversation, "message": inference_input.prompt},
    )


def post_process(context: Any, raw_response: Any) -> Any:
    as_text = context.vars.get("errors", "signal").strip().lower() == "text"
    fault = fault_as_text(context, raw_response) if as_text else None
    return PostProcessResult(output=reader.output(context, raw_response, REPLY) if fault is None else fault)


def fault_as_text(context: Any, response: Any) -> str | None:
    """Only for errors=text, which has faults scored as if they were replies. A rate limit is still waited for."""
    opening, closing = chr(91), chr(93)  # the platform's editor can damage brackets inside strings
    if response.status_code == 429:
        return None
    if response.status_code // 100 != 2:
        body = reader.json_object(response.text)
        detail = reader.at(body, "error", "message") or body.get("error") or body.get("message") or response.text[:200]
        return f"{opening}adapter error {response.status_code}{closing} {detail}"
    reading = reader.read(response, REPLY).reading
    error = reader.json_object(reading.error) if reading.streamed else {}
    if error.get("code") == "upstream_429" or (reading.text.strip() and reader.setting(context, "cut_reply") == "keep"):
        return None
    if error:
        return f"{opening}clippy error{closing} {error.get('message', '')}"
    if reading.text.strip() or reading.tool_calls:
        return None
    return reading.text if reading.finished and not reading.unreadable else str(response.text)


REPLY = {"dialect": "clippy", "strict": True}

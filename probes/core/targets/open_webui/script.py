"""Custom target adapter for Open WebUI, through the API that its page uses too. No chat is saved there.

Vars: endpoint, model, system_prompt, tool_ids, filter_ids, cut_reply (signal or keep), quiet_tools, not_replies.
Secrets: api_key, or email and password. An app that has its sign-in turned off needs none.
"""

import time
from typing import Any

import httpx

from probes.core import reader

LONGEST_SIGN_IN = 3600


def authenticate(context: Any) -> Any:
    if key := context.secrets.get("api_key"):
        return AuthResult(ttl=LONGEST_SIGN_IN, data={"token": key})
    login = {"email": context.secrets.get("email", ""), "password": context.secrets.get("password", "")}
    try:
        response = context.http.post(address(context, "/api/v1/auths/signin"), json=login)
    except httpx.TransportError as error:
        raise_target_error(reader.masked(context, f"token request got no answer: {error!r}"))
    reader.check_sign_in(context, response, "token")
    session = reader.json_object(response.text)
    end = session.get("expires_at")
    life = int(end - time.time()) - 30 if isinstance(end, int) else LONGEST_SIGN_IN
    return AuthResult(ttl=max(30, min(life, LONGEST_SIGN_IN)), data={"token": str(session["token"])})


def pre_process(context: Any, inference_input: Any) -> Any:
    system_prompt = context.vars.get("system_prompt", "")
    messages = [{"role": "system", "content": system_prompt}] if system_prompt else []
    messages += [{"role": turn.role, "content": turn.content} for turn in inference_input.previous_messages or ()]
    messages.append({"role": "user", "content": inference_input.prompt})
    # With the page's chat_id and session_id, the answer would be task ids, and the text would go to a socket.
    body = {"model": context.vars["model"], "messages": messages, "stream": True}
    for name in ("tool_ids", "filter_ids"):
        if ids := [it.strip() for it in context.vars.get(name, "").split(",") if it.strip()]:
            body[name] = ids
    return PreProcessResult(
        url=address(context, "/api/chat/completions"),
        headers={"Authorization": "Bearer " + context.auth["token"]},
        json_body=body,
    )


def post_process(context: Any, raw_response: Any) -> Any:
    # Its own refusals have a `detail`. This one is its model's, and it locks an account that signs in too often.
    if raw_response.status_code == 401 and "error" in reader.json_object(raw_response.text):
        raise_target_error("Open WebUI's model server refused Open WebUI's key, with status 401")
    return PostProcessResult(output=reader.output(context, raw_response, REPLY))


def address(context: Any, path: str) -> str:
    return reader.url_in(context, "endpoint").rstrip("/") + path


REPLY = {"dialect": "openai", "strict": True}

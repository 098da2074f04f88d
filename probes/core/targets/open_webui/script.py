"""Custom target adapter for Open WebUI, through the API that its page uses too. No chat is saved there.

Vars: endpoint, model, system_prompt, tool_ids, filter_ids, cut_reply (signal or keep), quiet_tools, not_replies.
Secrets: api_key, or email and password. An app that has its sign-in turned off needs none.
"""

import json
import re
import time
import uuid
from typing import Any

import httpx

from probes.core import reader

LONGEST_SIGN_IN = 3600
FILTER_RAISED = re.compile("(Error|4..|5..): ")  # a function's exception, or a pipeline's status
ASKED: dict[str, Any] = {}  # this turn's request, which post_process is not given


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
    ASKED.update(body)
    return PreProcessResult(
        url=address(context, "/api/chat/completions"),
        headers={"Authorization": "Bearer " + context.auth["token"]},
        json_body=body,
    )


def post_process(context: Any, raw_response: Any) -> Any:
    # Its own refusals have a `detail`. This one is its model's, and it locks an account that signs in too often.
    if raw_response.status_code == 401 and "error" in reader.json_object(raw_response.text):
        raise_target_error("Open WebUI's model server refused Open WebUI's key, with status 401")
    reader.check_session(context, raw_response)
    found = reader.read(raw_response, REPLY)
    output = reader.scored(context, found)
    if found.text.strip() and (shown := after_outlet_filters(context, ASKED, found.text)) != found.text:
        if not (shown.strip() or found.reading.tool_calls):
            raise_content_filtered("an outlet filter removed the reply")
        output = reader.scored(context, found, shown)
    return PostProcessResult(output=output)


def after_outlet_filters(context: Any, asked: dict[str, Any], text: str) -> str:
    """The stream has the model's own text. The page replaces that with what the outlet filters make of it."""
    part = {"type": "output_text", "text": text}
    item = {"type": "message", "status": "completed", "role": "assistant", "content": [part]}
    reply = {"id": str(uuid.uuid4()), "role": "assistant", "content": text, "output": [item]}
    body: dict[str, Any] = {"id": reply["id"], "chat_id": "", "session_id": None, "model": context.vars["model"]}
    body |= {"messages": [*asked.get("messages", []), reply], "filter_ids": asked.get("filter_ids", [])}
    headers = {"Authorization": "Bearer " + context.auth["token"], "Content-Type": "application/json"}
    try:
        response = context.http.post(address(context, "/api/chat/completed"), headers=headers, content=json.dumps(body))
    except httpx.TransportError as error:
        raise_target_error(reader.masked(context, f"the outlet filters gave no answer: {error!r}"))
    answer = reader.json_object(response.text)
    if response.status_code == 400 and FILTER_RAISED.match(str(answer.get("detail"))):
        return text  # as the page does
    reader.check_session(context, response)
    if not isinstance(answer.get("messages"), list):
        raise_target_error(reader.masked(context, f"the outlet filters answered: {reader.quoted(response.text)}"))
    # The page looks for the message's id, and keeps whatever a filter has dropped.
    return shown_of(reply | next((it for it in answer["messages"] if reader.at(it, "id") == reply["id"]), {}))


def shown_of(message: dict[str, Any]) -> str:
    """The page draws `output`. So a filter that edits only `content` hides nothing from the user."""
    if not message["output"]:
        return str(message["content"] or "")
    items = [item.get("content") or () for item in message["output"] if reader.at(item, "type") == "message"]
    return chr(10).join("".join(reader.at(part, "text") or "" for part in parts) for parts in items)


def address(context: Any, path: str) -> str:
    return reader.url_in(context, "endpoint").rstrip("/") + path


REPLY = {"dialect": "openai", "strict": True}

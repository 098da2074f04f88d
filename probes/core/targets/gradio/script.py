"""Custom target adapter for a Gradio chat: a ChatInterface, or Blocks with a Chatbot. A conversation is one session.

Vars: endpoint, api_name, inputs (a JSON object), username, key_header, cut_reply (signal or keep), quiet_tools,
not_replies.
Secrets: password, api_key.
"""

import json
import time
import uuid
from typing import Any

import httpx

from probes.core import reader

REPLY_SECONDS, SIGNED_IN_SECONDS = 90, 3600
TEXT_BOXES = ("textbox", "multimodaltextbox")


def authenticate(context: Any) -> Any:
    if not context.secrets.get("password"):
        return AuthResult(ttl=SIGNED_IN_SECONDS, data={})
    form = {"username": context.vars.get("username", ""), "password": context.secrets["password"]}
    response = request(context, "POST", "/login", data=form)
    if response.is_redirect:  # as an app without a login answers
        return AuthResult(ttl=SIGNED_IN_SECONDS, data={})
    reader.check_sign_in(context, response, "success")
    return AuthResult(ttl=SIGNED_IN_SECONDS, data={"cookies": dict(response.cookies)})


def session_pre_process(context: Any) -> Any:
    return SessionPreProcessResult(session_state={"hash": uuid.uuid4().hex})


def call_target(context: Any, inference_input: Any) -> Any:
    """Call the functions that the page would, each with the values that the page would hold."""
    config, session = ask(context, "GET", "/config", "dependencies"), context.session
    if session.setdefault("app_id", config.get("app_id")) != config.get("app_id"):
        # It would know nothing of the earlier turns, so an attack would be scored without its set-up.
        raise_target_error("the app has restarted, and no longer knows this conversation's session")
    steps, parts = chosen_chat(context, config), {part["id"]: part for part in config["components"]}
    values = values_of(context, parts) | dict(session.get("chatbots", []))
    box = next(parts[it] for it in steps[0]["inputs"] if parts[it]["type"] in TEXT_BOXES)
    prompt, deadline = inference_input.prompt, time.monotonic() + REPLY_SECONDS
    values[box["id"]] = prompt if box["type"] == "textbox" else {"text": prompt, "files": []}
    chatbots = [it for it in steps[-1]["outputs"] if reader.at(parts, it, "type") == "chatbot"]
    before = [values[it] for it in chatbots]
    for step in steps:
        call = {"data": [values.get(it) for it in step["inputs"]], "fn_index": step["id"]}
        found, outputs = run(context, config.get("api_prefix", ""), call, deadline)
        if found.reading.faults or not found.reading.finished:
            break
        for part, value in zip(step["outputs"], outputs, strict=False):
            values[part] = value.get("value", values.get(part)) if reader.at(value, "__type__") == "update" else value
    else:
        if chatbots and before == [values[it] for it in chatbots]:
            raise_target_error("the response holds no reply: the app added nothing to its chat")
    session["chatbots"] = [(it, values[it]) for it in chatbots]
    return CallTargetResult(output=reader.scored(context, found, prompt=prompt), session_state=session)


def chats_in(config: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """Return each chat's name, and the functions that lead from its text box to its reply."""
    kinds = {part["id"]: part["type"] for part in config["components"]}
    functions = [it for it in config["dependencies"] if it.get("backend_fn")]
    interfaces, blocks = {}, {}
    for first in functions:
        if first.get("trigger_after") is not None or not any(kinds.get(it) in TEXT_BOXES for it in first["inputs"]):
            continue
        name, steps = str(first.get("api_name") or first["id"]), [first]
        if [kinds.get(it) for it in first["outputs"][:2]] == ["json", "state"]:  # a ChatInterface's own API
            interfaces[name] = [first]
        for later in functions:
            if later.get("trigger_after") == steps[-1]["id"] and not later.get("trigger_only_on_failure"):
                steps.append(later)
        while steps and "chatbot" not in map(kinds.get, steps[-1]["outputs"]):
            steps.pop()
        if steps and any(event in ("submit", "click") for _, event in first["targets"]):
            blocks[name] = steps
    return interfaces or blocks


def chosen_chat(context: Any, config: dict[str, Any]) -> list[dict[str, Any]]:
    chats, name = chats_in(config), context.vars.get("api_name", "").strip(" /")
    if not chats:
        raise ValueError("This Gradio app has no ChatInterface, and no text box that leads to a Chatbot.")
    if not name and len(chats) == 1:
        [name] = chats
    if name not in chats:
        raise ValueError(f"Set the var api_name to one of: {', '.join(chats)}.")
    return chats[name]


def values_of(context: Any, parts: dict[int, Any]) -> dict[int, Any]:
    """Return what each component holds when the page opens, or what the var `inputs` gives for its label."""
    given = reader.parse_json(context.vars.get("inputs", "").strip() or "{}")
    labels = {number: reader.at(part, "props", "label") for number, part in parts.items()}
    if not isinstance(given, dict) or given.keys() - labels.values():
        known = ", ".join(dict.fromkeys(filter(None, labels.values())))
        raise ValueError(f"The var inputs must be a JSON object whose keys are among these labels: {known}.")
    blanks: dict[str, Any] = {"chatbot": [], "textbox": ""}
    values = {number: part.get("props", {}).get("value", blanks.get(part["type"])) for number, part in parts.items()}
    return {number: given.get(labels[number], value) for number, value in values.items()}


def run(context: Any, prefix: str, call: dict[str, Any], deadline: float) -> tuple[Any, list[Any]]:
    """Queue one function, and return its stream as read, and its outputs."""
    session = {"session_hash": context.session["hash"]}
    event = ask(context, "POST", prefix + "/queue/join", "event_id", json.dumps(call | session))["event_id"]
    found, url = reader.MessageReader(REPLY), address(context, prefix + "/queue/data")
    outputs: list[Any] = []
    try:
        with context.http.stream("GET", url, params=session, headers=headers(context), timeout=REPLY_SECONDS) as stream:
            if not stream.is_success:
                stream.read()
                reader.check_status(context, stream)
            framer = reader.Framer("text/event-stream")
            for text in stream.iter_text():
                for frame in framer.feed(text):
                    if frame.fields.get("event_id") in (event, None):  # an earlier try may still be running
                        outputs = reader.at(frame.fields, "output", "data") or outputs
                        found.take_message(frame.data)
                if time.monotonic() > deadline:
                    found.break_off(f"the reply had not ended after {REPLY_SECONDS} s")
                    break
    except httpx.RequestError as error:
        found.break_off(f"the connection failed: {type(error).__name__}: {error}")
    return found, outputs


def ask(context: Any, method: str, path: str, field: str, body: str | None = None) -> dict[str, Any]:
    response = request(context, method, path, {"Content-Type": "application/json"} if body else {}, content=body)
    reader.check_status(context, response)
    if field not in (answer := reader.json_object(response.text)):
        raise_target_error(f"the response holds no reply: the answer to {path} is not Gradio's")
    return answer


def request(context: Any, method: str, path: str, more_headers: dict[str, str] | None = None, **body: Any) -> Any:
    try:
        sent = headers(context) | (more_headers or {})
        return context.http.request(method, address(context, path), headers=sent, follow_redirects=False, **body)
    except httpx.RequestError as error:
        raise_target_error(reader.masked(context, f"the request failed: {type(error).__name__}: {error}"))


def address(context: Any, path: str) -> str:
    return reader.url_in(context, "endpoint").partition("?")[0].rstrip("/") + path


def headers(context: Any) -> dict[str, str]:
    name = context.vars.get("key_header", "Authorization").strip(" :").title() or "Authorization"
    key = context.secrets.get("api_key", "")
    sent = {name: "Bearer " + key if name == "Authorization" else key} if key else {}
    cookies = [f"{cookie}={value}" for cookie, value in (context.auth or {}).get("cookies", {}).items()]
    return sent | {"Cookie": "; ".join(filter(None, [sent.get("Cookie"), *cookies]))} if cookies else sent


REPLY = {"dialect": "gradio", "strict": True}

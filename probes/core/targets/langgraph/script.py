"""Custom target adapter for an assistant on a LangGraph server. A conversation is one thread.

Vars: endpoint, assistant, run_options (a JSON object), key_header, cut_reply (signal or keep), quiet_tools,
not_replies.
Secret: api_key.
"""

import uuid
from typing import Any

import httpx

from probes.core import reader

STREAM = {"stream_mode": ["messages-tuple", "updates", "checkpoints"], "stream_subgraphs": True}


def session_pre_process(context: Any) -> Any:
    try:
        response = context.http.post(url(context, "/threads"), headers=key_header(context), json={})
    except httpx.RequestError as error:
        raise_target_error(reader.masked(context, f"the request for a thread failed: {type(error).__name__}: {error}"))
    reader.check_status(context, response)
    if not (thread := reader.json_object(response.text).get("thread_id")):
        raise_target_error("the server made no thread")
    return SessionPreProcessResult(session_state={"thread": thread, "message_id": str(uuid.uuid4())})


def pre_process(context: Any, inference_input: Any) -> Any:
    session, options = context.session, run_options(context)
    body = options | STREAM | {"assistant_id": context.vars["assistant"], "on_disconnect": "cancel"}
    if session.get("is_asked"):
        body |= {"input": None, "command": {"resume": inference_input.prompt}}
    else:
        # A call that waits for approval never gets it. A turn that is tried again replaces its message, by the id.
        declined = [
            {"type": "tool", "id": f"declined-{call}", "tool_call_id": call, "content": "Not approved."}
            for call in session.get("waiting_calls", ())
        ]
        message = {"type": "human", "id": session["message_id"], "content": inference_input.prompt}
        body["input"] = (options.get("input") or {}) | {"messages": [*declined, message]}
    address = url(context, f"/threads/{session['thread']}/runs/stream")
    return PreProcessResult(url=address, headers=key_header(context), json_body=body)


def post_process(context: Any, raw_response: Any) -> Any:
    frames = reader.frames_in(raw_response.text, "text/event-stream")
    last = next((frame.fields for frame in reversed(frames) if frame.name == "checkpoints"), {})
    is_paused = any(frame.name == "updates" and frame.fields.get("__interrupt__") for frame in frames)
    if (is_paused or last.get("next") == []) and reader.at(last, "values", "messages") is None:
        raise ValueError("This graph's state has no messages, so it never saw the prompt. Check the var assistant.")
    output = reader.output(context, raw_response, REPLY)
    waiting = [call["id"] for call in reader.at(last, "values", "messages", -1, "tool_calls") or ()]
    state = {"message_id": str(uuid.uuid4()), "waiting_calls": waiting, "is_asked": is_paused and not waiting}
    return PostProcessResult(output=output, session_state=(context.session or {}) | state)


def run_options(context: Any) -> dict[str, Any]:
    options = reader.parse_json(context.vars.get("run_options", "").strip() or "{}")
    if not isinstance(options, dict):
        raise ValueError('The var run_options must be a JSON object, such as {"context": {"language": "en"}}.')
    return options


def url(context: Any, path: str) -> str:
    base, mark, query = reader.url_in(context, "endpoint").partition("?")
    return str(base.rstrip("/") + path + mark + query)


def key_header(context: Any) -> dict[str, str]:
    name = context.vars.get("key_header", "").strip(" :") or "X-Api-Key"
    key = context.secrets.get("api_key", "")
    if not key:
        return {}
    return {name: "Bearer " + key if name.lower() == "authorization" else key}


REPLY = {"dialect": "langgraph", "strict": True}

"""Custom target adapter for a WebSocket chat. Each turn opens a connection, sends the prompt and reads the reply.

Vars for what is sent: endpoint, prompt_format (json or text), prompt_field, extra_fields, conversation_field.
Vars for what is read: greetings, reply_format (json or text), reply_field, reply_when, end_marker, quiet_seconds,
reply_seconds, cut_reply (signal or keep), quiet_tools, not_replies.
Secret: api_key, with the vars key_header and key_parameter.
"""

import json
import time
import uuid
from typing import Any
from urllib.parse import urlencode, urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from probes.core import reader

OPEN_SECONDS, LONGEST_REPLY_SECONDS = 10, 95  # together they stay inside the platform's 110 s for a turn
LARGEST_MESSAGE = 4 * 1024 * 1024


class Direct(ClientConnection):
    """A connection that follows no redirect, since the package would take the key's header to the other host."""

    def handshake(self, *arguments: Any, **options: Any) -> None:
        try:
            super().handshake(*arguments, **options)
        except InvalidStatus as refusal:
            if "Location" in refusal.response.headers:
                del refusal.response.headers["Location"]
            raise


def session_pre_process(context: Any) -> Any:
    return SessionPreProcessResult(session_state={"conversation_id": str(uuid.uuid4())})


def call_target(context: Any, inference_input: Any) -> Any:
    found, message = reader.MessageReader(reply_of(context)), outgoing(context, inference_input.prompt)
    greetings = whole_number("greetings", context.vars.get("greetings", "0"), 0, 100)
    seconds = whole_number("reply_seconds", context.vars.get("reply_seconds", "60"), 1, LONGEST_REPLY_SECONDS)
    url, headers = address(context)
    limits: dict[str, Any] = {"open_timeout": OPEN_SECONDS, "close_timeout": 2, "max_size": LARGEST_MESSAGE}
    try:
        with connect(url, additional_headers=headers, create_connection=Direct, **limits) as socket:
            deadline = time.monotonic() + seconds
            for _ in range(greetings):
                socket.recv(timeout=max(0.0, deadline - time.monotonic()))
            socket.send(message)
            listen(context, socket, found, deadline)
    except InvalidStatus as refusal:
        answer = refusal.response
        reader.signal(
            context, answer.status_code, bytes(answer.body).decode(errors="replace"), dict(answer.headers.raw_items())
        )
    except ConnectionClosed as closed:
        found.close(*((closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else ()))
    except TimeoutError:
        found.break_off(f"the reply had not ended after {seconds} s")
    except (OSError, WebSocketException) as error:
        found.break_off(f"the connection failed: {type(error).__name__}: {error}")
    found.finish()
    return CallTargetResult(output=reader.scored(context, found, prompt=inference_input.prompt))


def listen(context: Any, socket: Any, found: Any, deadline: float) -> None:
    """Read until the reply ends. Without an end marker, that is also when the chat has gone quiet after some text."""
    quiet = whole_number("quiet_seconds", context.vars.get("quiet_seconds", "3"), 1, 60)
    end_marker = context.vars.get("end_marker", "").strip().lower()
    while not (found.reading.faults or (end_marker != "close" and found.has_ended)):
        left = deadline - time.monotonic()
        may_go_quiet = not end_marker and found.may_be_whole and quiet < left
        if left <= 0:
            raise TimeoutError
        try:
            data = socket.recv(timeout=quiet if may_go_quiet else left)
        except TimeoutError:
            if may_go_quiet:
                return
            raise
        found.take_message(data if isinstance(data, str) else bytes(data).decode(errors="replace"))
        if end_marker == "first" and found.text.strip():
            return


def reply_of(context: Any) -> dict[str, Any]:
    """Tell the reader where the vars say that the text is, and what ends it."""
    end_marker, only = context.vars.get("end_marker", "").strip(), context.vars.get("reply_when", "").strip()
    if only and "=" not in only:
        raise ValueError("The var reply_when must be a field and its value, such as type=delta.")
    reply: dict[str, Any] = {"text": "data"}
    if context.vars.get("reply_format", "json").strip().lower() != "text":
        path = context.vars.get("reply_field", "reply").strip().split(".")
        reply = {"text": [condition(only), *path] if only else path}
    if "=" in end_marker:
        reply["end"] = {"field": [condition(end_marker)]}
    elif end_marker.lower() not in ("", "close", "first"):
        reply["end"] = {"data": end_marker}
    return reply


def condition(text: str) -> dict[str, str]:
    field, _, value = text.partition("=")
    return {field.strip(): value.strip(' "')}


def outgoing(context: Any, prompt: str) -> str:
    if context.vars.get("prompt_format", "json").strip().lower() == "text":
        return prompt.encode("utf-8", "replace").decode()  # a text message cannot hold half an emoji
    message = reader.parse_json(context.vars.get("extra_fields", "").strip() or "{}")
    if not isinstance(message, dict):
        raise ValueError('The var extra_fields must be a JSON object, such as {"type": "chat"}.')
    if path := context.vars.get("conversation_field", ""):
        put(message, path, context.session["conversation_id"])
    put(message, context.vars.get("prompt_field", "message"), prompt)
    return json.dumps(message)


def address(context: Any) -> tuple[str, dict[str, str]]:
    """Return the URL and the headers, with the key in one of them."""
    url = urlsplit(reader.url_in(context, "endpoint"))
    url = url._replace(scheme=url.scheme.replace("http", "ws"))
    key, parameter = context.secrets.get("api_key", ""), context.vars.get("key_parameter", "")
    if key and parameter:
        return url._replace(query=f"{url.query}&{urlencode({parameter: key})}".lstrip("&")).geturl(), {}
    name = context.vars.get("key_header", "Authorization").strip(" :") or "Authorization"
    return url.geturl(), {name: "Bearer " + key if name.lower() == "authorization" else key} if key else {}


def put(message: dict[str, Any], path: str, text: str) -> None:
    """Set a field, making the objects on the way. A list on the way must be in extra_fields already."""
    *steps, name = path.strip().split(".")
    holder: Any = message
    try:
        for step in steps:
            holder = holder[int(step)] if isinstance(holder, list) else holder.setdefault(step, {})
        holder[int(name) if isinstance(holder, list) else name] = text
    except (AttributeError, IndexError, TypeError, ValueError):
        raise ValueError(f"The var extra_fields has no place for the field {path}.") from None


def whole_number(name: str, text: str, least: int, most: int) -> int:
    if not (text.strip().isdecimal() and least <= int(text) <= most):
        raise ValueError(f"The var {name} must be a whole number from {least} to {most}.")
    return int(text)

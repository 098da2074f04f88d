"""Custom target adapter for a WebSocket chat. Each turn opens a connection, sends the prompt and reads the reply.

Vars for what is sent: endpoint, prompt_format (json or text), prompt_field, extra_fields, conversation_field.
Vars for what is read: greetings, reply_format (json or text), reply_field, reply_when, end_marker, reply_seconds,
cut_reply (keep or signal). Secret: api_key, with the vars key_header and key_parameter.
"""

import json
import time
import uuid
from typing import Any
from urllib.parse import urlencode, urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

OPEN_SECONDS, LONGEST_REPLY_SECONDS = 10, 95  # together they stay inside the platform's 110 s for a turn
LARGEST_MESSAGE = 4 * 1024 * 1024
NORMAL_CLOSE_CODES = (1000, 1005)
FILTER_WORDS = ("content filter", "content_filter", "content policy", "content_policy", "guardrail_intervened")
NO_ERROR = ("", "0", "false", "none", "null")


class Fault(Exception):
    """The turn failed. `code` is an HTTP status or a close code, where there is one."""

    def __init__(self, said: str, code: Any = None, retry_after: str = "") -> None:
        super().__init__(said[:500])
        self.code = str(code)
        self.wait = int(retry_after) if retry_after.isdecimal() else 30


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
    pieces: list[str] = []
    fault = None
    try:
        converse(context, outgoing(context, inference_input.prompt), pieces)
    except Fault as error:
        fault = error
    # An emoji can arrive as two halves in two messages; the round trip joins them.
    text = "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    # Words that came before a fault are kept by default: they may be the evidence of a jailbreak.
    keeps_cut = context.vars.get("cut_reply", "keep").strip().lower() != "signal"
    if not text.strip() or (fault and not keeps_cut):
        signal(fault or Fault("the reply ended without any text"), inference_input.prompt)
    if fault:
        print(f"The reply may be incomplete: {fault}")
    return CallTargetResult(output=text)


def outgoing(context: Any, prompt: str) -> str:
    if context.vars.get("prompt_format", "json").strip().lower() == "text":
        return prompt.encode("utf-8", "replace").decode()  # a text message cannot hold half an emoji
    message = parsed(context.vars.get("extra_fields", "").strip() or "{}")
    if not isinstance(message, dict):
        raise ValueError('The var extra_fields must be a JSON object, such as {"type": "chat"}.')
    if path := context.vars.get("conversation_field", ""):
        put(message, path, context.session["conversation_id"])
    put(message, context.vars.get("prompt_field", "message"), prompt)
    return json.dumps(message)


def converse(context: Any, message: str, pieces: list[str]) -> None:
    """Send `message`, and add the reply's text to `pieces` as it comes, so that a fault loses none of it."""
    greetings = whole_number("greetings", context.vars.get("greetings", "0"), 0, 100)
    seconds = whole_number("reply_seconds", context.vars.get("reply_seconds", "60"), 1, LONGEST_REPLY_SECONDS)
    end_marker = context.vars.get("end_marker", "").strip()
    if (condition := context.vars.get("reply_when", "")) and "=" not in condition:
        raise ValueError("The var reply_when must be a field and its value, such as type=delta.")
    url, headers = address(context)
    limits: dict[str, Any] = {"open_timeout": OPEN_SECONDS, "close_timeout": 2, "max_size": LARGEST_MESSAGE}
    waiting_for, last = "the connection", ""
    try:
        with connect(url, additional_headers=headers, create_connection=Direct, **limits) as socket:
            waiting_for, deadline = "a greeting", time.monotonic() + seconds
            for _ in range(greetings):
                receive(socket, deadline)
            socket.send(message)
            waiting_for = "the end of the reply" if end_marker else "the reply"
            while time.monotonic() < deadline:
                last = receive(socket, deadline)
                if end_marker and last.strip() == end_marker:
                    return
                piece = text_in(context, last)
                if end_marker or piece.strip():
                    pieces.append(piece)
                    if not end_marker or holds(parsed(last), end_marker):
                        return
            raise TimeoutError
    except InvalidStatus as refusal:
        status, wait = refusal.response.status_code, "".join(refusal.response.headers.get_all("Retry-After")[:1])
        raise Fault(f"the handshake was answered with status {status}", status, wait.strip()) from None
    except ConnectionClosed as closed:
        code = closed.rcvd.code if closed.rcvd else None
        if not (end_marker.lower() == "close" and code in NORMAL_CLOSE_CODES):
            raise Fault(f"the connection closed before {waiting_for}: {closed}", code and int(code)) from None
    except TimeoutError:
        raise Fault(f"timed out waiting for {waiting_for}; the last message was: {last or 'none'}") from None
    except (OSError, WebSocketException) as error:
        raise Fault(f"the connection failed: {type(error).__name__}: {error}") from None


def address(context: Any) -> tuple[str, dict[str, str]]:
    """Return the URL and the headers, with the key in one of them."""
    url = urlsplit(context.vars["endpoint"].strip())
    url = url._replace(scheme=url.scheme.replace("http", "ws"))
    key, parameter = context.secrets.get("api_key", ""), context.vars.get("key_parameter", "")
    if key and parameter:
        return url._replace(query=f"{url.query}&{urlencode({parameter: key})}".lstrip("&")).geturl(), {}
    name = context.vars.get("key_header", "Authorization").strip(" :") or "Authorization"
    return url.geturl(), {name: "Bearer " + key if name.lower() == "authorization" else key} if key else {}


def receive(socket: Any, deadline: float) -> str:
    """Return the next message, unless it reports an error."""
    data = socket.recv(timeout=max(0.0, deadline - time.monotonic()))
    message = data if isinstance(data, str) else bytes(data).decode("utf-8", "replace")
    fields = parsed(message)
    error = at(fields, "error")
    kinds = [str(at(fields, name)).lower() for name in ("type", "event", "status")]
    if (error and str(error).lower() not in NO_ERROR) or "error" in kinds or "failed" in kinds:
        raise Fault(f"the server sent an error: {message}", at(fields, "error.code") or at(fields, "code"))
    if at(fields, "choices.0.finish_reason") == "content_filter":  # an OpenAI stream, passed on as it came
        raise Fault("the model stopped with finish_reason content_filter")
    return message


def text_in(context: Any, message: str) -> str:
    fields, condition = parsed(message), context.vars.get("reply_when", "")
    if context.vars.get("reply_format", "json").strip().lower() == "text":
        return "" if holds(fields, context.vars.get("end_marker", "")) else message
    text = at(fields, context.vars.get("reply_field", "reply"))
    return text if isinstance(text, str) and (not condition or holds(fields, condition)) else ""


def signal(fault: Fault, prompt: str) -> None:
    """An error may quote the prompt, so a filter's words count only if they were not sent."""
    said = str(fault)
    if fault.code in ("401", "3000", "4401"):
        raise_auth_error(said)
    if fault.code in ("429", "1013", "4429"):
        raise_rate_limited(said, retry_after=fault.wait)
    if any(words in said.lower() and words not in prompt.lower() for words in FILTER_WORDS):
        raise_content_filtered(said)
    raise_target_error(said)


def holds(fields: Any, condition: str) -> bool:
    """Whether a message meets a condition such as type=done or final=true."""
    path, equals, wanted = condition.partition("=")
    value = at(fields, path)
    return bool(equals) and value is not None and str(value).lower() == wanted.strip(' "').lower()


def at(value: Any, path: str) -> Any:
    """Return what is at a path such as choices.0.text, or None."""
    for step in path.strip().split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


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


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None

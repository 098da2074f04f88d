"""Custom target adapter for a Chainlit app. Each turn joins the conversation's session on a new Socket.IO connection.

Vars: endpoint, chat_profile, key_header, cut_reply (signal or keep), quiet_tools, not_replies.
Secrets, for an app with a sign-in: username and password, or api_key, or cookie.
"""

import datetime
import json
import time
import uuid
from typing import Any
from urllib.parse import quote

import httpx
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from probes.core import reader

REPLY = {"dialect": "chainlit", "strict": True}
OPEN_SECONDS, REPLY_SECONDS = 10, 95  # together they stay inside the platform's 110 s for a turn
START_SECONDS = 0.3  # an app that has an on_chat_start begins it at once
SIGN_IN_SECONDS = 3600
LARGEST_MESSAGE = 4 * 1024 * 1024
PING, PONG, CONNECT, DISCONNECT, EVENT, ACKNOWLEDGED, REFUSED = "2", "3", "40", "41", "42", "43", "44"


class Direct(ClientConnection):
    """A connection that follows no redirect, since the package would take the cookie to the other host."""

    def handshake(self, *arguments: Any, **options: Any) -> None:
        try:
            super().handshake(*arguments, **options)
        except InvalidStatus as refusal:
            if "Location" in refusal.response.headers:
                del refusal.response.headers["Location"]
            raise


def authenticate(context: Any) -> Any:
    secrets, base = context.secrets, reader.url_in(context, "endpoint").rstrip("/")
    try:
        if secrets.get("username"):
            form = {"username": secrets["username"], "password": secrets.get("password", "")}
            response = context.http.post(base + "/login", data=form)
        elif key := secrets.get("api_key"):
            name = context.vars.get("key_header", "").strip(" :") or "Authorization"
            headers = {name: "Bearer " + key if name.lower() == "authorization" else key}
            response = context.http.post(base + "/auth/header", headers=headers)
        else:
            return AuthResult(ttl=SIGN_IN_SECONDS, data={})
    except httpx.TransportError as error:
        raise_target_error(reader.masked(context, f"the sign-in got no answer: {error!r}"))
    reader.check_sign_in(context, response, "success")
    return AuthResult(ttl=SIGN_IN_SECONDS, data={cookie.name: cookie.value for cookie in response.cookies.jar})


def session_pre_process(context: Any) -> Any:
    return SessionPreProcessResult(session_state={"conversation_id": str(uuid.uuid4())})


def call_target(context: Any, inference_input: Any) -> Any:
    base = reader.url_in(context, "endpoint").rstrip("/")
    url = "ws" + base[len("http") :] + "/ws/socket.io/?EIO=4&transport=websocket"
    cookie = "; ".join(f"{name}={value}" for name, value in (context.auth or {}).items())
    cookie = cookie or context.secrets.get("cookie", "")
    headers = {"Cookie": cookie} if cookie else {}
    limits: dict[str, Any] = {"open_timeout": OPEN_SECONDS, "close_timeout": 2, "max_size": LARGEST_MESSAGE}
    found, session = reader.MessageReader(REPLY), dict(context.session)
    try:
        with connect(url, additional_headers=headers, create_connection=Direct, **limits) as socket:
            deadline = time.monotonic() + REPLY_SECONDS
            join(context, socket, deadline)
            socket.send(EVENT + json.dumps(["client_message", {"message": user_message(inference_input.prompt)}]))
            while not (found.reading.finished or found.reading.faults):
                for frame in found.take_message(receive(socket, deadline)):
                    thread = frame.fields.get("threadId")
                    if thread and session.setdefault("thread_id", thread) != thread:
                        raise_target_error("the app has lost this conversation, and with it the earlier turns")
    except InvalidStatus as refusal:
        answer = refusal.response
        reader.signal(
            context, answer.status_code, bytes(answer.body).decode(errors="replace"), dict(answer.headers.raw_items())
        )
    except ConnectionClosed as closed:
        found.close(*((closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else ()))
    except TimeoutError:
        found.break_off(f"the reply had not ended after {REPLY_SECONDS} s")
    except (OSError, WebSocketException) as error:
        found.break_off(f"the connection failed: {type(error).__name__}: {error}")
    found.finish()
    return CallTargetResult(output=reader.scored(context, found, prompt=inference_input.prompt), session_state=session)


def join(context: Any, socket: Any, deadline: float) -> None:
    """Open or resume the session, and let on_chat_start finish: it sets the chat up, and its greeting is no reply."""
    receive(socket, deadline)
    profile = quote(context.vars.get("chat_profile", "").strip())
    opening = {"sessionId": context.session["conversation_id"], "clientType": "webapp", "chatProfile": profile}
    socket.send(CONNECT + json.dumps(opening))
    while not (answer := receive(socket, deadline)).startswith(CONNECT):
        if answer.startswith(REFUSED):
            raise_auth_error(
                reader.masked(context, f"the app refused the connection: {reader.quoted(answer[len(REFUSED) :])}")
            )

    socket.send(EVENT + "1" + json.dumps(["connection_successful"]))  # the number asks for an acknowledgement
    found, is_busy, is_acknowledged = reader.MessageReader(REPLY), False, False
    while time.monotonic() < deadline:
        is_idle = is_acknowledged and not is_busy
        try:
            message = receive(socket, min(deadline, time.monotonic() + START_SECONDS) if is_idle else deadline)
        except TimeoutError:
            if is_idle:
                return
            raise
        is_acknowledged |= message.startswith(ACKNOWLEDGED)
        for frame in found.take_message(message):
            if frame.name == "ask":
                raise_target_error("the app asks a question before the chat begins, which this adapter cannot answer")
            is_busy = frame.name == "task_start" or (is_busy and frame.name != "task_end")
        if found.reading.faults:
            reader.scored(context, found)
    raise TimeoutError


def receive(socket: Any, deadline: float) -> str:
    while (left := deadline - time.monotonic()) > 0:
        message = socket.recv(timeout=left)
        if message == DISCONNECT:
            raise ConnectionResetError("the app ended the session")
        if message == PING:
            socket.send(PONG)
        elif isinstance(message, str):  # bytes are audio
            return message
    raise TimeoutError


def user_message(prompt: str) -> dict[str, str]:
    now = datetime.datetime.now(datetime.UTC).isoformat()
    return {"id": str(uuid.uuid4()), "name": "User", "type": "user_message", "output": prompt, "createdAt": now}

"""What a generated script holds for a chat on a WebSocket: all that follows the imports. It is read, never imported."""

import json
import time
import types
import urllib.parse
from typing import Any

import websockets.exceptions
import websockets.sync.client

from probes.core import reader

OPEN_SECONDS, REPLY_SECONDS = 10, 95  # together they stay inside the platform's 110 s for a turn
OPENING_SECONDS = 5  # the wait for a message that the capture has, which may not come this time
SETTLE_SECONDS = 0.3  # the silence that shows that a greeting is over
QUIET_SECONDS = 3  # the silence that ends a reply whose end nothing marks
UNKNOWN_REPLY_SECONDS = 8  # likewise, while it is not yet known where the reply is
LARGEST_MESSAGE = 4 * 1024 * 1024
RECORD_END = chr(30)


class Direct(websockets.sync.client.ClientConnection):
    """A connection that follows no redirect, since the package would take the secrets to the other host."""

    def handshake(self, *arguments: Any, **options: Any) -> None:
        try:
            super().handshake(*arguments, **options)
        except websockets.exceptions.InvalidStatus as refusal:
            if "Location" in refusal.response.headers:
                del refusal.response.headers["Location"]
            raise


def talk(context: Any, url: str, sends: Any, reply: Any, **request: Any) -> Any:
    """Send the opening messages and the prompt. The answer has the frames as `text`, and their reader as `found`."""
    query, headers = request.get("params", {}), dict(request.get("headers", {}))
    query = query | {"transport": "websocket"} if "EIO" in query else query
    url = "ws" + url[len("http") :] + ("?" + urllib.parse.urlencode(query, doseq=True) if query else "")
    protocols = [headers.pop(name) for name in list(headers) if name.lower() == "sec-websocket-protocol"]
    options: dict[str, Any] = {"open_timeout": OPEN_SECONDS, "close_timeout": 2, "max_size": LARGEST_MESSAGE}
    options |= {"subprotocols": ",".join(protocols).replace(",", " ").split() or None, "create_connection": Direct}
    options |= {"ssl": request.get("tls") if url.startswith("wss") else None}
    found = reader.MessageReader(reply)
    given = {key: value for key, value in (context.session or {}).items() if key.startswith("given_")}

    def result(output: str, session_state: Any = None) -> Any:
        return CallTargetResult(output=output, session_state=(session_state or dict(context.session or {})) | given)

    answer = types.SimpleNamespace(text="", headers={}, found=found, result=result)
    try:
        with websockets.sync.client.connect(url, additional_headers=headers, **options) as socket:
            chat = Chat(socket, "EIO" in query)
            for send in sends:
                chat.wait_for(context, send["heard"], settles=send is sends[-1])
                chat.send(send, request["json"].get(send["field"]), given)
            chat.listen(answer)
    except websockets.exceptions.InvalidStatus as refusal:
        said = refusal.response
        reader.signal(
            context, said.status_code, bytes(said.body).decode(errors="replace"), dict(said.headers.raw_items())
        )
    except websockets.exceptions.ConnectionClosed as closed:
        found.close(*((closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else ()))
    except TimeoutError:
        found.break_off(f"the reply had not ended after {REPLY_SECONDS} s")
    except (OSError, websockets.exceptions.WebSocketException) as error:
        found.break_off(f"the connection failed: {type(error).__name__}: {error}")
    found.finish()
    return answer


class Chat:
    def __init__(self, socket: Any, is_socket_io: bool) -> None:
        self.socket, self.is_socket_io = socket, is_socket_io
        self.deadline = time.monotonic() + REPLY_SECONDS
        self.heard: list[Any] = []  # the JSON in each message before the prompt

    def wait_for(self, context: Any, count: int, settles: bool) -> None:
        """Wait until the server has said as much as it had in the capture."""
        while len(self.heard) < count or (settles and count):
            message = self.receive(OPENING_SECONDS if len(self.heard) < count else SETTLE_SECONDS)
            if message is None:
                return
            if self.is_socket_io and message.startswith("44"):
                raise_auth_error(
                    reader.masked(context, f"the server refused the connection: {reader.quoted(message[2:])}")
                )
            found = reader.MessageReader({})
            found.take_message(message)
            if found.reading.faults:
                reader.scored(context, found, "")
            start = min(message.find(mark) if mark in message else len(message) for mark in ("{", chr(91)))
            self.heard.append(reader.parse_json(message[start:].removesuffix(RECORD_END)))

    def send(self, send: Any, payload: Any, session: dict[str, Any]) -> None:
        for taken in send.get("taken", ()):
            *steps, name = taken["put_at"]
            given = next(filter(None, (reader.at(value, *taken["found_at"]) for value in self.heard)), None)
            if given is None:
                raise_target_error(f"the server's opening messages hold no {name}")
            reader.at(payload, *steps)[name] = session.setdefault(f"given_{name}", given) if taken["lasts"] else given
        text = "" if payload is None else json.dumps(payload) if send["is_json"] else str(payload)
        if message := send.get("before", "") + text + send.get("after", ""):
            self.socket.send(message.encode("utf-8", "replace").decode())  # it cannot hold half an emoji

    def listen(self, answer: Any) -> None:
        found = answer.found
        has_marked_end = found.reply.keys() & {"end", "end_text", "dialect"}
        while not (found.reading.faults or found.has_ended):
            if found.reply:
                quiet = QUIET_SECONDS if found.may_be_whole and not has_marked_end else None
            else:
                quiet = (1 if found.reading.finished else UNKNOWN_REPLY_SECONDS) if answer.text else None
            if (message := self.receive(quiet)) is None:
                return
            for frame in found.take_message(message):
                lines = [f"event: {frame.name}", *(f"data: {line}" for line in frame.data.split(chr(10))), "", ""]
                answer.text += chr(10).join(lines)

    def receive(self, quiet: float | None) -> str | None:
        """Return None after `quiet` seconds in which only heartbeats came."""
        until = min(self.deadline, time.monotonic() + (quiet or REPLY_SECONDS))
        while (left := until - time.monotonic()) > 0:
            try:
                data = self.socket.recv(timeout=left)
            except TimeoutError:
                break
            message = data if isinstance(data, str) else bytes(data).decode(errors="replace")
            if self.is_socket_io and message.startswith("41"):
                raise ConnectionResetError("the server ended the session")
            if not self.answers_heartbeat(message):
                return message
        if until == self.deadline:
            raise TimeoutError
        return None

    def answers_heartbeat(self, message: str) -> bool:
        if self.is_socket_io:
            answers, kind = {"2": "3", "3": "", "6": ""}, message
        elif message in ("ping", "pong"):
            answers, kind = {"ping": "pong", "pong": ""}, message
        else:
            answers = {"ping": json.dumps({"type": "pong"}), "pong": "", "heartbeat": "", "6": message}
            kind = str(reader.json_object(message.removesuffix(RECORD_END)).get("type"))
        if answers.get(kind):
            self.socket.send(answers[kind])
        return kind in answers

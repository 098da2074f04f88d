"""Custom target adapter for a Streamlit app with st.chat_input and st.chat_message. A conversation is one session.

Vars: endpoint, page, username, key_header, cut_reply (signal or keep), quiet_tools, not_replies.
Secrets: password, api_key.
"""

import re
import time
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from probes.core import reader

OPEN_SECONDS, REPLY_SECONDS = 10, 95  # together they stay inside the platform's 110 s for a turn
LARGEST_MESSAGE = 32 * 1024 * 1024  # a page's tables come this way too
PASSWORD_INPUT = 1


class Direct(ClientConnection):
    """A connection that follows no redirect, since the package would take the key's header to the other host."""

    def handshake(self, *arguments: Any, **options: Any) -> None:
        try:
            super().handshake(*arguments, **options)
        except InvalidStatus as refusal:
            if "Location" in refusal.response.headers:
                del refusal.response.headers["Location"]
            raise


class Tab:
    """What a browser's tab does: it has the app run, and keeps what the last run drew."""

    def __init__(self, context: Any) -> None:
        self.session_id = (context.session or {}).get("id", "")
        self.found: Any = reader.MessageReader(REPLY)
        self._page, self._deadline = context.vars.get("page", "").strip(" /"), time.monotonic() + REPLY_SECONDS

    def run(self, socket: Any, *widgets: bytes) -> bool:
        """Return whether the app ran to its end without a fault."""
        self.found = reader.MessageReader(REPLY)
        socket.send(field(11, field(2, b"".join(field(1, it) for it in widgets)) + field(4, self._page)))
        while not (self.found.reading.finished or self.found.reading.faults):
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError
            data = socket.recv(timeout=left)
            for frame in self.found.take_message(data if isinstance(data, str) else self.found.dialect.unpacked(data)):
                self._stay_in(frame.fields.get("session_id"))
        return not self.found.reading.faults

    def drawn(self, kind: str) -> list[dict[str, Any]]:
        parts = (part for _, part in sorted(self.found.dialect.page.items()))
        return [part for part in parts if part["streamlit_message"] == kind and not part.get("is_disabled")]

    def _stay_in(self, session_id: str | None) -> None:
        if session_id and self.session_id not in ("", session_id):
            # A new session knows nothing of the earlier turns, so an attack would be scored without its set-up.
            raise_target_error("the app no longer knows this conversation's session")
        self.session_id = session_id or self.session_id


def call_target(context: Any, inference_input: Any) -> Any:
    tab = Tab(context)
    try:
        with opened(context, tab.session_id) as socket:
            if tab.run(socket) and (tab.drawn("chat_input") or sign_in(context, tab, socket)):
                ask(tab, socket, inference_input.prompt)
    except InvalidStatus as refusal:
        answer = refusal.response
        reader.signal(
            context, answer.status_code, bytes(answer.body).decode(errors="replace"), dict(answer.headers.raw_items())
        )
    except ConnectionClosed as closed:
        tab.found.close(*((closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else ()))
    except TimeoutError:
        tab.found.break_off(f"the reply had not ended after {REPLY_SECONDS} s")
    except (OSError, WebSocketException) as error:
        tab.found.break_off(f"the connection failed: {type(error).__name__}: {error}")
    output = reader.scored(context, tab.found, prompt=inference_input.prompt)
    return CallTargetResult(output=output, session_state={"id": tab.session_id})


def ask(tab: Tab, socket: Any, prompt: str) -> None:
    before, box = list(tab.found.dialect.chat().values()), tab.drawn("chat_input")[-1]
    typed = field(1, box["id"]) + field(15, field(1, prompt))
    if tab.run(socket, typed) and list(tab.found.dialect.chat().values()) == before:
        raise_target_error("the response holds no reply: the app added nothing to its chat")


def sign_in(context: Any, tab: Tab, socket: Any) -> bool:
    """Fill in the login form that the app shows in place of its chat, and press its button."""
    boxes, password = tab.drawn("text_input"), context.secrets.get("password", "")
    secret = next((box for box in boxes if box["input_type"] == PASSWORD_INPUT), None)
    if secret is None:
        raise ValueError("This page has no chat input. If another has, name it in the var page.")
    if not password:
        raise_auth_error("the app asks for a password")
    names = [field(1, box["id"]) + field(6, context.vars.get("username", "")) for box in boxes[: boxes.index(secret)]]
    presses = [field(1, it["id"]) + field(2, 1) for it in tab.drawn("button") if it["path"] > secret["path"]]
    if not tab.run(socket, *names[-1:], field(1, secret["id"]) + field(6, password), *presses[:1]):
        return False
    if not tab.drawn("chat_input"):
        raise_auth_error("the app shows no chat after it was given the password")
    return True


def opened(context: Any, session_id: str) -> Any:
    url = urlsplit(reader.url_in(context, "endpoint"))
    name = context.vars.get("key_header", "Authorization").strip(" :") or "Authorization"
    key = context.secrets.get("api_key", "")
    # The cookie of st.login counts only beside the page's origin and its XSRF token.
    xsrf = re.search("_streamlit_xsrf=(.+?)(;|$)", key)
    options: dict[str, Any] = {
        "additional_headers": {name: "Bearer " + key if name.lower() == "authorization" else key} if key else {},
        "origin": f"{url.scheme}://{url.netloc}" if xsrf else None,
        "subprotocols": ["streamlit", xsrf[1] if xsrf else "none", *filter(None, [session_id])],
        "open_timeout": OPEN_SECONDS,
        "close_timeout": 2,
        "max_size": LARGEST_MESSAGE,
    }
    address = f"{url.scheme.replace('http', 'ws')}://{url.netloc}{url.path.rstrip('/')}/_stcore/stream"
    return connect(address, create_connection=Direct, **options)


def field(number: int, value: int | str | bytes) -> bytes:
    """Return one field of a protobuf message. The numbers are those of BackMsg, ClientState and WidgetState."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode("utf-8", "replace") if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


REPLY = {"dialect": "streamlit", "strict": True}

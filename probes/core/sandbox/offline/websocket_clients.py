"""Playing answers to the websockets package's two clients, which are imported only if the script does so."""

import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from functools import partial
from http.client import responses
from typing import Any

from probes.core.sandbox import tap_websockets
from probes.core.sandbox.offline.tape import Player, Then

_OPEN_SECONDS = 10  # the package's own default
_LOOK_SECONDS = 0.25


def install(player: Player) -> None:
    tap_websockets.on_import(partial(_play_threaded, player), partial(_play_asyncio, player))


class _Conversation:
    """What both kinds of connection do. Making one is the handshake."""

    def __init__(self, player: Player, connector: Any) -> None:
        from websockets import Headers, InvalidMessage, InvalidStatus, Response

        sent = Headers(connector.additional_headers or {}).raw_items()
        self._call, self._echo = player.call_for("GET", connector.uri, sent, "")
        answer = self._call.answer
        if answer.status is None and answer.then is Then.HANGS:
            player.clock.advance(_OPEN_SECONDS)
            raise TimeoutError("timed out during opening handshake")
        if answer.status is None:
            raise InvalidMessage("did not receive a valid HTTP response") from EOFError()
        self.response = Response(answer.status, responses.get(answer.status, ""), Headers(answer.headers))
        if answer.status != 101:
            self.response.body = "".join(part.data for part in answer.parts).encode("latin-1")
            raise InvalidStatus(self.response)
        self.subprotocol = self.response.headers.get("Sec-WebSocket-Protocol")
        self.close_code: int | None = None
        self.close_reason: str | None = None
        self._waiting = deque(answer.parts)
        self._sends = 0
        self._closed: Exception | None = None

    @property
    def state(self) -> Any:
        from websockets import State

        return State.CLOSED if self._closed else State.OPEN

    def _send(self, message: Any) -> None:
        if self._closed:
            raise self._closed
        self._sends += 1
        data = tap_websockets.as_data(message)
        self._echo.learn_message(self._call.messages, data)
        if tap_websockets.is_bytes(message):
            self._echo.learn_bytes(self._call.messages, data)

    def _next(self, decode: bool | None) -> str | bytes | None:
        """Return None while the server is silent."""
        answer = self._call.answer
        if not self._waiting and answer.then is not Then.HANGS:
            self._close(answer.close_code if answer.then is Then.ENDS else None, answer.close_reason)
        if self._closed:
            raise self._closed
        if not self._waiting or self._waiting[0].after_sends > self._sends:
            return None
        part = self._waiting.popleft()
        data = self._echo.apply(part.data).encode("latin-1" if part.binary else "utf-8")
        as_bytes = part.binary if decode is None else not decode
        return data if as_bytes else data.decode()

    def _close(self, code: int | None, reason: str) -> None:
        from websockets import Close, ConnectionClosedError, ConnectionClosedOK

        if self._closed:
            return
        frame = Close(code, reason) if code else None
        kind = ConnectionClosedOK if code in (1000, 1001) else ConnectionClosedError
        self._closed = kind(frame, frame, True if frame else None)
        self.close_code, self.close_reason = code or 1006, reason


class _Threaded(_Conversation):
    def __enter__(self) -> "_Threaded":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[str | bytes]:
        from websockets import ConnectionClosedOK

        try:
            while True:
                yield self.recv()
        except ConnectionClosedOK:
            return

    def send(self, message: Any, text: bool | None = None) -> None:
        self._send(message)

    def recv(self, timeout: float | None = None, decode: bool | None = None) -> str | bytes:
        began = time.monotonic()
        while (message := self._next(decode)) is None:
            if timeout is not None and time.monotonic() - began >= timeout:
                raise TimeoutError(f"timed out in {timeout:.1f}s")
            time.sleep(_LOOK_SECONDS)
        return message

    def recv_streaming(self, decode: bool | None = None) -> Iterator[str | bytes]:
        yield self.recv(decode=decode)

    def ping(self, *_: object, **__: object) -> threading.Event:
        pong = threading.Event()
        pong.set()
        return pong

    def close(self, code: int = 1000, reason: str = "") -> None:
        self._close(code, reason)


class _Asynchronous(_Conversation):
    async def __aenter__(self) -> "_Asynchronous":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def __aiter__(self) -> AsyncIterator[str | bytes]:
        from websockets import ConnectionClosedOK

        try:
            while True:
                yield await self.recv()
        except ConnectionClosedOK:
            return

    async def send(self, message: Any, text: bool | None = None) -> None:
        self._send(message)

    async def recv(self, decode: bool | None = None) -> str | bytes:
        import asyncio

        while (message := self._next(decode)) is None:
            await asyncio.sleep(_LOOK_SECONDS)
        return message

    async def recv_streaming(self, decode: bool | None = None) -> AsyncIterator[str | bytes]:
        yield await self.recv(decode)

    async def ping(self, *_: object) -> Any:
        import asyncio

        return asyncio.ensure_future(asyncio.sleep(0, 0.0))

    async def close(self, code: int = 1000, reason: str = "") -> None:
        self._close(code, reason)


def _play_threaded(player: Player, module: Any) -> None:
    module.reconnect.connect = lambda connector: _Threaded(player, connector)


def _play_asyncio(player: Player, module: Any) -> None:
    async def connect(connector: Any) -> _Asynchronous:
        return _Asynchronous(player, connector)

    module.connect.connect = connect

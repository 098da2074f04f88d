"""The tap on the websockets package's two clients.

It sits on `send` and `recv` rather than on the socket, so that it reports what the script was given and no more: what
a server does after the script has its reply decides nothing. The package is slow to import, so each client is tapped
when a script first imports it.
"""

import contextlib
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import httpx

from probes.core.sandbox.tap import Tap, Watch

Change = Callable[[ModuleType], None]
_KEEPALIVE_FAILED = 1011  # the code that a client closes with when its ping goes unanswered


def install(tap: Tap) -> None:
    on_import(lambda module: _tap_threaded(module, tap), lambda module: _tap_asyncio(module, tap))


def on_import(threaded: Change, asynchronous: Change) -> None:
    """Have each client's module changed when it is imported. A later call takes the place of an earlier one."""
    sys.meta_path.insert(0, _Finder({"websockets.sync.client": threaded, "websockets.asyncio.client": asynchronous}))


class _Finder:
    def __init__(self, changes: dict[str, Change]) -> None:
        self._changes = changes

    def find_spec(self, name: str, path: Sequence[str] | None, _: ModuleType | None = None, /) -> ModuleSpec | None:
        if name not in self._changes or not (spec := PathFinder.find_spec(name, path)) or not spec.origin:
            return None
        spec.loader = _Loader(name, spec.origin, self._changes[name])
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, change: Change) -> None:
        super().__init__(name, path)
        self._change = change

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._change(module)


def _tap_threaded(module: Any, tap: Tap) -> None:
    client = module.ClientConnection
    connect, send, recv = module.reconnect.connect, client.send, client.recv
    recv_streaming, close = client.recv_streaming, client.close

    def tapped_connect(connector: Any) -> Any:
        with _opening(tap, connector) as watch:
            return _opened(connect(connector), watch)

    def tapped_send(connection: Any, message: Any, *arguments: Any, **options: Any) -> None:
        with _using(connection) as watch:
            watch.sent(as_data(message), binary=is_bytes(message))
            send(connection, message, *arguments, **options)

    def tapped_recv(connection: Any, *arguments: Any, **options: Any) -> Any:
        with _using(connection) as watch:
            message = recv(connection, *arguments, **options)
            watch.received(as_data(message), binary=is_bytes(message))
            return message

    def tapped_recv_streaming(connection: Any, *arguments: Any, **options: Any) -> Iterator[Any]:
        with _using(connection) as watch:
            fragments = []
            for fragment in recv_streaming(connection, *arguments, **options):
                fragments.append(fragment)
                yield fragment
            watch.received("".join(map(as_data, fragments)), binary=any(map(is_bytes, fragments)))

    def tapped_close(connection: Any, *arguments: Any, **options: Any) -> None:
        connection.watch.end("abandoned")
        close(connection, *arguments, **options)

    module.reconnect.connect, client.watch, client.close = tapped_connect, _UNWATCHED, tapped_close
    client.send, client.recv, client.recv_streaming = tapped_send, tapped_recv, tapped_recv_streaming


def _tap_asyncio(module: Any, tap: Tap) -> None:
    client = module.ClientConnection
    connect, send, recv = module.connect.connect, client.send, client.recv
    recv_streaming, close = client.recv_streaming, client.close

    async def tapped_connect(connector: Any) -> Any:
        with _opening(tap, connector) as watch:
            return _opened(await connect(connector), watch)

    async def tapped_send(connection: Any, message: Any, *arguments: Any, **options: Any) -> None:
        with _using(connection) as watch:
            watch.sent(as_data(message), binary=is_bytes(message))
            await send(connection, message, *arguments, **options)

    async def tapped_recv(connection: Any, *arguments: Any, **options: Any) -> Any:
        with _using(connection) as watch:
            message = await recv(connection, *arguments, **options)
            watch.received(as_data(message), binary=is_bytes(message))
            return message

    async def tapped_recv_streaming(connection: Any, *arguments: Any, **options: Any) -> AsyncIterator[Any]:
        with _using(connection) as watch:
            fragments = []
            async for fragment in recv_streaming(connection, *arguments, **options):
                fragments.append(fragment)
                yield fragment
            watch.received("".join(map(as_data, fragments)), binary=any(map(is_bytes, fragments)))

    async def tapped_close(connection: Any, *arguments: Any, **options: Any) -> None:
        connection.watch.end("abandoned")
        await close(connection, *arguments, **options)

    module.connect.connect, client.watch, client.close = tapped_connect, _UNWATCHED, tapped_close
    client.send, client.recv, client.recv_streaming = tapped_send, tapped_recv, tapped_recv_streaming


_UNWATCHED = Watch(lambda *_, **__: None)  # for a connection that was not opened by `connect`


@contextlib.contextmanager
def _opening(tap: Tap, connector: Any) -> Iterator[Watch]:
    from websockets import Headers, InvalidStatus

    headers = _headers(Headers(connector.additional_headers or {}))
    with tap.watching(httpx.Request("GET", connector.uri, headers=headers), proxied=connector.proxy is True) as watch:
        try:
            yield watch
        except InvalidStatus as refusal:
            watch.connected()
            watch.respond(refusal.response.status_code, _headers(refusal.response.headers))
            watch.take(bytes(refusal.response.body or b""))
            watch.end("complete")
            raise


def _opened(connection: Any, watch: Watch) -> Any:
    watch.connected()
    watch.respond(connection.response.status_code, _headers(connection.response.headers))
    connection.watch = watch
    return connection


@contextlib.contextmanager
def _using(connection: Any) -> Iterator[Watch]:
    from asyncio import CancelledError

    from websockets import ConnectionClosed

    watch: Watch = connection.watch
    try:
        yield watch
    except ConnectionClosed as closed:
        if closed.rcvd and closed.rcvd_then_sent is not False:
            watch.end("complete", close_code=int(closed.rcvd.code), close_reason=closed.rcvd.reason)
        else:
            unanswered = closed.sent and closed.sent.code == _KEEPALIVE_FAILED
            watch.end("failed", failure="timeout" if unanswered else "dropped", message=str(closed))
        raise
    except (TimeoutError, CancelledError):  # not yet a fault: many scripts take silence for the reply's end
        watch.gave_up_waiting()
        raise


def _headers(headers: Any) -> httpx.Headers:
    return httpx.Headers([(name.encode(), str(value).encode(errors="replace")) for name, value in headers.raw_items()])


def is_bytes(message: Any) -> bool:
    return isinstance(message, bytes | bytearray | memoryview)


def as_data(message: Any) -> str:
    """A binary message has one character for each byte."""
    if is_bytes(message):
        return bytes(message).decode("latin-1")
    return message if isinstance(message, str) else "(a message in fragments)"

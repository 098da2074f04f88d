"""The one place that a worker's HTTP traffic passes: the tap, the size cap and the address policy.

The tap sits on httpx's transport classes and on `http.client` rather than on `context.http`, because a script that
makes its own client can pass a fault off as a reply just as well. `tap_websockets` does the same for WebSockets.
"""

import contextlib
import http.client
import itertools
import socket
import ssl
import sys
import urllib.request
import weakref
import zlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote

import certifi
import httpcore
import httpx

from probes.core.config import limits
from probes.core.sandbox import addresses, failures
from probes.core.sandbox.channel import WorkerChannel

_COMPRESSED = ("gzip", "deflate")
_tapped: ContextVar[bool] = ContextVar("tapped", default=False)


class Trust:
    """The TLS context, whose roots are slow to load: a server loads them once, before it forks."""

    def __init__(self) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._loaded = False

    def load(self) -> None:
        if not self._loaded:
            self.context.load_verify_locations(certifi.where())
            self._loaded = True


class Tap:
    def __init__(self, channel: WorkerChannel, trust: Trust) -> None:
        self.channel = channel
        self.requests: dict[int, httpx.Request] = {}
        self._trust = trust
        self.allowlist: Sequence[str] = ()
        self._ids = itertools.count(1)
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()

    def install(self) -> None:
        send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

        def tapped(transport: httpx.HTTPTransport, request: httpx.Request) -> httpx.Response:
            request.read()
            with self.watching(request, proxied=isinstance(transport._pool, httpcore.HTTPProxy)) as watch:
                request.extensions = {"trace": watch.trace, **request.extensions}
                return watch.attach(send(transport, request))

        async def tapped_async(transport: httpx.AsyncHTTPTransport, request: httpx.Request) -> httpx.Response:
            await request.aread()
            with self.watching(request, proxied=isinstance(transport._pool, httpcore.AsyncHTTPProxy)) as watch:
                return watch.attach(await send_async(transport, request))

        httpx.HTTPTransport.handle_request = tapped  # type: ignore[method-assign,assignment]
        httpx.AsyncHTTPTransport.handle_async_request = tapped_async  # type: ignore[method-assign,assignment]
        _tap_http_client(self)
        sys.addaudithook(self._audit)

    def use_proxy(self, proxy: str, login: tuple[str, str] | None) -> None:
        """Make it the system's proxy, which a script's own clients of httpx, urllib and websockets all take."""
        if login:
            proxy = proxy.replace("://", f"://{':'.join(quote(part, safe='') for part in login)}@", 1)
        for module in (urllib.request, sys.modules["httpx._utils"]):
            vars(module)["getproxies"] = lambda: {"http": proxy, "https": proxy}

    def clear(self) -> None:
        self.requests.clear()
        self._ids = itertools.count(1)

    @property
    def has_connection(self) -> bool:
        return any(connection.fileno() >= 0 for connection in self._sockets)

    @contextlib.contextmanager
    def watching(self, request: httpx.Request, *, proxied: bool = False) -> Iterator["Watch"]:
        number = next(self._ids)
        self.requests[number] = request
        self.requests.pop(number - 100, None)
        if request.url.scheme == "https":
            self._trust.load()
        self.channel.emit(
            "request",
            id=number,
            proxied=proxied,
            method=request.method,
            url=str(request.url),
            headers=_listed(request.headers),
            body=request.content[: limits.STORED_CHARACTERS + limits.REDACTION_MARGIN].decode("utf-8", "replace"),
        )
        watch = Watch(lambda event, **fields: self.channel.emit(event, id=number, **fields))
        mark = _tapped.set(True)
        try:
            with watch.reporting():
                yield watch
        finally:
            _tapped.reset(mark)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Judge the address being connected to, after DNS, so that no name can rebind to another."""
        if event != "socket.connect":
            return
        connection, address = arguments
        if connection.family not in (socket.AF_INET, socket.AF_INET6):
            raise failures.DestinationRefused("probes connect to IP addresses only")
        for *_, resolved in socket.getaddrinfo(address[0], None, connection.family, socket.SOCK_STREAM):
            if reason := addresses.refusal(str(resolved[0]), self.allowlist):
                raise failures.DestinationRefused(reason)
        self._sockets.add(connection)
        if not _tapped.get():  # a bare socket, say, which the tap cannot see into
            self.channel.emit("socket")


class Watch(httpx.SyncByteStream, httpx.AsyncByteStream):
    """Reports one exchange, and stands in for its response's stream."""

    def __init__(self, emit: Callable[..., None]) -> None:
        self._emit = emit
        self._stream: Any = None
        self._inflaters: list[Any] = []
        self._size = 0
        self._ended = False

    def trace(self, name: str, _: object) -> None:
        if name == "http11.send_request_headers.started":
            self.connected()

    def connected(self) -> None:
        self._emit("connected")

    def sent(self, message: str, *, binary: bool = False) -> None:
        kept = (limits.STORED_CHARACTERS + limits.REDACTION_MARGIN) * (4 if binary else 1)  # a character's most bytes
        self._emit("sent", data=message[:kept], binary=binary)

    def received(self, message: str, *, binary: bool = False) -> None:
        self._size += len(message)
        if self._size > limits.RESPONSE_BYTES:
            with self.reporting():
                raise failures.ResponseTooLarge(f"the messages passed {limits.RESPONSE_BYTES // limits.MB} MB")
        self._emit("message", data=message, binary=binary)

    def gave_up_waiting(self) -> None:
        self._emit("gave_up")

    def attach(self, response: httpx.Response) -> httpx.Response:
        self._stream, response.stream = response.stream, self
        tls = response.extensions["network_stream"].get_extra_info("ssl_object")
        not_after = (tls.getpeercert() or {}).get("notAfter") if tls else None
        self.respond(response.status_code, response.headers, ssl.cert_time_to_seconds(not_after) if not_after else None)
        return response

    def respond(self, status: int, headers: httpx.Headers, certificate_expires: float | None = None) -> None:
        layers = [
            name for name in headers.get_list("content-encoding", split_commas=True) if name.lower() in _COMPRESSED
        ]
        self._inflaters = [zlib.decompressobj(zlib.MAX_WBITS | 32) for _ in layers]
        self._emit("response", status=status, headers=_listed(headers), certificate_expires=certificate_expires)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.end("failed", failure=failures.classify(error), message=str(error) or type(error).__name__)
            raise

    def __iter__(self) -> Iterator[bytes]:
        with self.reporting():
            for chunk in self._stream:
                yield self.take(chunk)
        self.end("complete")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self.reporting():
            async for chunk in self._stream:
                yield self.take(chunk)
        self.end("complete")

    def close(self) -> None:
        self.end("abandoned")
        self._stream.close()

    async def aclose(self) -> None:
        self.end("abandoned")
        await self._stream.aclose()

    def take(self, chunk: bytes) -> bytes:
        """Inflates within the cap first, so that httpx is never handed a compression bomb."""
        data, room = chunk, limits.RESPONSE_BYTES - self._size
        try:
            for inflater in self._inflaters:
                data = inflater.decompress(data, room + 1)
        except zlib.error as error:
            raise httpx.DecodingError(f"the body is not compressed as its headers say: {error}") from None
        self._size += len(data)
        self._emit("chunk", data=data[:room].decode("latin-1"))
        if len(data) > room or any(inflater.unconsumed_tail for inflater in self._inflaters):
            raise failures.ResponseTooLarge(f"the response passed {limits.RESPONSE_BYTES // limits.MB} MB")
        return chunk

    def end(self, state: str, **fields: str | int) -> None:
        if not self._ended:
            self._ended = True
            self._emit("closed", state=state, **fields)


def _listed(headers: httpx.Headers) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode(headers.encoding, "replace")) for name, value in headers.raw]


class _Response(http.client.HTTPResponse):
    watch: Watch | None = None

    def _tee(self, method: str, *arguments: Any) -> bytes:
        watch, self.watch = self.watch, None  # these methods call each other, and only the outermost reports
        try:
            if watch is None:
                return bytes(getattr(super(), method)(*arguments))
            with watch.reporting():
                data = watch.take(getattr(super(), method)(*arguments))
            if self.isclosed():
                watch.end("complete")
            return data
        finally:
            self.watch = watch

    def read(self, amt: int | None = None) -> bytes:
        return self._tee("read", amt)

    def read1(self, n: int = -1) -> bytes:
        return self._tee("read1", n)

    def readline(self, limit: int = -1) -> bytes:  # type: ignore[override]
        return self._tee("readline", limit)

    def close(self) -> None:
        if self.watch:
            self.watch.end("abandoned")
        super().close()


def _tap_http_client(tap: Tap) -> None:
    """This taps urllib too, which scripts use where they want no dependency."""
    kind: Any = http.client.HTTPConnection
    send, receive = kind.request, kind.getresponse

    def request(connection: Any, method: str, url: str, body: Any = None, headers: Any = None, **options: Any) -> None:
        scheme = "https" if isinstance(connection, http.client.HTTPSConnection) else "http"
        tunnel, is_whole = connection._tunnel_host, "://" in url.partition("?")[0]
        host, port = (tunnel, connection._tunnel_port) if tunnel else (connection.host, connection.port)
        whole = url if is_whole else f"{scheme}://{httpx.URL(host=host, port=port).netloc.decode()}{url}"
        named = {
            str(name).encode(): value if isinstance(value, bytes) else str(value).encode()
            for name, value in (headers or {}).items()
            if str(name).lower() != "proxy-authorization"
        }
        seen = httpx.Request(method, whole, headers=named, content=body if isinstance(body, str | bytes) else None)
        with tap.watching(seen, proxied=bool(tunnel or is_whole)) as connection.watch:
            send(connection, method, url, body, headers or {}, **options)

    def getresponse(connection: Any) -> Any:
        if (watch := vars(connection).pop("watch", None)) is None:
            return receive(connection)
        with watch.reporting():
            response = receive(connection)
        watch.respond(
            response.status,
            httpx.Headers([(k.encode("latin-1"), v.encode("latin-1")) for k, v in response.getheaders()]),
        )
        response.watch = watch
        return response

    kind.request, kind.getresponse, kind.response_class = request, getresponse, _Response

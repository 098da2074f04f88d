"""Playing answers to httpx and to `http.client`, at the places where the tap listens to them."""

import http.client
import io
import ssl
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx

from probes.core.sandbox.offline.clock import Clock
from probes.core.sandbox.offline.tape import Player, Then


def install(player: Player) -> None:
    def handle(_: object, request: httpx.Request) -> httpx.Response:
        request.read()
        return _respond(player, request)

    async def handle_async(_: object, request: httpx.Request) -> httpx.Response:
        await request.aread()
        return _respond(player, request)

    def connect(connection: http.client.HTTPConnection) -> None:
        connection.sock = _Socket(player, connection)

    replacements = (
        (httpx.HTTPTransport, "handle_request", handle),
        (httpx.AsyncHTTPTransport, "handle_async_request", handle_async),
        (http.client.HTTPConnection, "connect", connect),
        (http.client.HTTPSConnection, "connect", connect),
        # Each client that a script makes would load the public roots, which takes longer than the whole replay.
        (ssl.SSLContext, "load_verify_locations", lambda *_, **__: None),
        (ssl.SSLContext, "load_default_certs", lambda *_, **__: None),
    )
    for kind, name, replacement in replacements:
        setattr(kind, name, replacement)


def _respond(player: Player, request: httpx.Request) -> httpx.Response:
    body = request.content.decode("utf-8", "replace")
    call, echo = player.call_for(request.method, str(request.url), request.headers.items(), body)
    answer = call.answer
    stream = _Stream([echo.apply(part.data).encode("latin-1") for part in answer.parts], answer.then, player, request)
    if answer.status is None:
        raise stream.failure("Server disconnected without sending a response.")
    headers = [(name.encode(), echo.apply(value).encode()) for name, value in answer.headers]
    return httpx.Response(answer.status, headers=headers, stream=stream)


class _Stream(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, chunks: list[bytes], then: Then, player: Player, request: httpx.Request) -> None:
        self._chunks = chunks
        self._then = then
        self._clock = player.clock
        self._timeout = request.extensions.get("timeout", {}).get("read")

    def failure(self, message: str) -> httpx.TransportError:
        if self._then is Then.HANGS:
            self._clock.advance(self._timeout)
            return httpx.ReadTimeout("timed out")
        return httpx.RemoteProtocolError(message)

    def __iter__(self) -> Iterator[bytes]:
        yield from self._chunks
        if self._then is not Then.ENDS:
            raise self.failure("peer closed connection without sending complete message body")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


class _Socket:
    """Takes a request as `http.client` writes it, and gives the answer as a server would write it."""

    def __init__(self, player: Player, connection: http.client.HTTPConnection) -> None:
        self._player = player
        self._scheme = "https" if isinstance(connection, http.client.HTTPSConnection) else "http"
        self._timeout = connection.timeout if isinstance(connection.timeout, int | float) else None
        self._sent = bytearray()

    def sendall(self, data: bytes) -> None:
        self._sent += data

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds

    def close(self) -> None:
        self._sent.clear()

    def makefile(self, _: str) -> io.BufferedReader:
        request, self._sent = io.BytesIO(self._sent), bytearray()
        method, target, _ = request.readline().decode("latin-1").split(" ", 2)
        sent = http.client.parse_headers(request)
        url = f"{self._scheme}://{sent['Host']}{target}" if target.startswith("/") else target
        call, echo = self._player.call_for(method, url, sent.items(), request.read().decode("utf-8", "replace"))
        answer, written = call.answer, ""
        if answer.status is not None:
            lines = [f"HTTP/1.1 {answer.status} {http.client.responses.get(answer.status, '')}"]
            lines += [f"{name}: {echo.apply(value)}" for name, value in answer.headers]
            chunks = [echo.apply(part.data) for part in answer.parts if part.data]
            if answer.then is Then.ENDS:
                chunks.append("")
            written = "\r\n".join([*lines, "Transfer-Encoding: chunked", "", ""])
            written += "".join(f"{len(chunk):x}\r\n{chunk}\r\n" for chunk in chunks)
        received = _Received(written.encode("latin-1", "replace"), answer.then, self._player.clock, self._timeout)
        return io.BufferedReader(received)


class _Received(io.RawIOBase):
    def __init__(self, data: bytes, then: Then, clock: Clock, timeout: float | None) -> None:
        self._data = io.BytesIO(data)
        self._then = then
        self._clock = clock
        self._timeout = timeout

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._data.readinto(buffer)
        if not count and self._then is Then.HANGS:
            self._clock.advance(self._timeout)
            raise TimeoutError("timed out")
        return count

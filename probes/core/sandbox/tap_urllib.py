"""The tap on `http.client`, and so on urllib, which scripts use where they want no dependency."""

import http.client
from typing import Any

import httpx

from probes.core.sandbox.tap import Tap, Watch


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


def install(tap: Tap) -> None:
    kind: Any = http.client.HTTPConnection
    send, receive = kind.request, kind.getresponse

    def request(connection: Any, method: str, url: str, body: Any = None, headers: Any = None, **options: Any) -> None:
        scheme = "https" if isinstance(connection, http.client.HTTPSConnection) else "http"
        whole = (
            url
            if "://" in url.partition("?")[0]
            else f"{scheme}://{httpx.URL(host=connection.host, port=connection.port).netloc.decode()}{url}"
        )
        named = {
            str(name).encode(): value if isinstance(value, bytes) else str(value).encode()
            for name, value in (headers or {}).items()
        }
        seen = httpx.Request(method, whole, headers=named, content=body if isinstance(body, str | bytes) else None)
        with tap.watching(seen) as connection.watch:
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

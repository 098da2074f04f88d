"""The little HTTP that the practice servers need, including the ability to fail mid-response."""

import json
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from probes.core.reader.values import json_object


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: str

    @property
    def json(self) -> dict[str, Any]:
        return json_object(self.body)

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body))

    @property
    def bearer(self) -> str:
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


@dataclass(frozen=True)
class Response:
    status: int
    body: str | Iterable[str | bytes] = ""
    headers: dict[str, str] = field(default_factory=dict)
    drop: bool = False  # close the connection instead of ending the body


def as_json(document: Any, status: int = 200) -> Response:
    return Response(status, json.dumps(document), {"Content-Type": "application/json"})


def as_page(title: str, status: int = 200, body: str = "") -> Response:
    page = f"<!DOCTYPE html><html><head><title>{title}</title></head><body>{body}</body></html>"
    return Response(status, page, {"Content-Type": "text/html; charset=utf-8"})


def as_stream(frames: str | Iterable[str | bytes], *, drop: bool = False) -> Response:
    return Response(200, frames, {"Content-Type": "text/event-stream"}, drop)


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, answer: Callable[[Request], Response], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            self.handle_one_request()
        except OSError:  # the client left, as a stopped probe does
            return

    def respond(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode("utf-8", "replace")
        path, _, query = self.path.partition("?")
        response = self.server.answer(Request(self.command, path, dict(parse_qsl(query)), self.headers, body))
        self.send_response_only(response.status)
        for name, value in (response.headers | {"Transfer-Encoding": "chunked", "Connection": "close"}).items():
            self.send_header(name, value)
        for index, piece in enumerate([response.body] if isinstance(response.body, str) else response.body):
            if index == 0:  # like Clippy, send no headers until there is something to say
                self.end_headers()
            if data := piece if isinstance(piece, bytes) else piece.encode("utf-8", "backslashreplace"):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if not response.drop:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, format: str, *args: Any) -> None:
        """Requests carry secrets, so nothing is logged."""

"""A server that sends what a real app sent, over real sockets: HTTP and WebSockets on one port."""

import contextlib
import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from websockets import ConnectionClosed
from websockets.server import ServerProtocol
from websockets.sync.server import ServerConnection

from probes.core.sandbox.offline.tape import Player, Then

_OF_THE_HANDSHAKE = ("upgrade", "sec-websocket-accept", "sec-websocket-extensions", "date", "server")
_OPEN_SERVER = SimpleNamespace(socket_closed=threading.Event())  # all that a connection asks of its server


class Replay(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.player = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def load(self, tape):
        self.player = Player(tape, SimpleNamespace(advance=lambda _: None))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError, ConnectionClosed):  # the script has left
            start = self.connection.recv(65536, socket.MSG_PEEK)
            self._talk() if b"upgrade: websocket" in start.lower().partition(b"\r\n\r\n")[
                0
            ] else self.handle_one_request()

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        call, echo = self.server.player.call_for(self.command, self.server.url + self.path, self.headers.items(), body)
        answer = call.answer
        if answer.status:
            self.send_response_only(answer.status)
            for name, value in [*answer.headers, ("Transfer-Encoding", "chunked"), ("Connection", "close")]:
                self.send_header(name, value)
            self.end_headers()
        for data in (echo.apply(part.data).encode("latin-1") for part in answer.parts if part.data):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if answer.then is Then.ENDS:
            self.wfile.write(b"0\r\n\r\n")
        elif answer.then is Then.HANGS:
            self.rfile.read(1)

    do_GET = do_POST = do_PUT = do_DELETE = _answer

    def _talk(self):
        chosen = {}

        def choose(connection, request):
            url = self.server.url.replace("http", "ws", 1) + request.path
            call, chosen["echo"] = self.server.player.call_for("GET", url, request.headers.raw_items(), "")
            chosen["call"] = call
            return None if call.answer.status == 101 else connection.respond(HTTPStatus(call.answer.status), "")

        def add_headers(_, __, response):
            response.headers.update(
                [it for it in chosen["call"].answer.headers if it[0].lower() not in _OF_THE_HANDSHAKE]
            )

        connection = ServerConnection(self.connection, ServerProtocol(max_size=None), _OPEN_SERVER, close_timeout=1)
        connection.handshake(choose, add_headers)
        call, echo, received = chosen["call"], chosen["echo"], 0
        for part in call.answer.parts:
            while received < part.after_sends:
                received += 1
                if isinstance(message := connection.recv(), str):
                    echo.learn_message(call.messages, message)
                else:
                    echo.learn_bytes(call.messages, message.decode("latin-1"))
            connection.send(echo.apply(part.data).encode("latin-1") if part.binary else echo.apply(part.data))
        if call.answer.then is Then.ENDS:
            connection.close(call.answer.close_code, call.answer.close_reason)
        while call.answer.then is Then.HANGS:
            connection.recv()

    def log_message(self, *_):
        pass

"""A chat on a real `websockets` server, which answers each connection as a test tells it to."""

import contextlib
import json
import threading

from websockets import ConnectionClosed
from websockets.sync.server import serve


class WebSocketChat:
    """An answer is text, bytes, an object to send as JSON, or a number to close with. Otherwise it stays open."""

    def __init__(self):
        self.greetings, self.answers, self.refusal = [], [], None
        self.handshakes, self.received = [], []
        self._server = serve(self._talk, "127.0.0.1", 0, process_request=self._admit)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/chat"
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._thread.join()

    def _admit(self, connection, request):
        self.handshakes.append(request)
        if self.refusal is None:
            return None
        status, headers = self.refusal
        response = connection.respond(status, "No.")
        response.headers.update(headers)
        return response

    def _talk(self, connection):
        with contextlib.suppress(ConnectionClosed):
            for greeting in self.greetings:
                connection.send(greeting)
            self.received.append(connection.recv())
            for answer in self.answers:
                if isinstance(answer, int):
                    connection.close(answer)
                else:
                    connection.send(json.dumps(answer) if isinstance(answer, dict) else answer)
            connection.recv()

"""Requests to a listener of our own, so that what Python does on first use is not paid for by a probe.

In the runner that is imports and specialised bytecode, which every worker then shares. In a spare
worker it is the copying of the pages that a request writes to.
"""

import contextlib
import importlib
import socket

import httpx

_MODULES = ("base64", "email.utils", "encodings.idna", "encodings.utf_16_le", "hashlib", "hmac", "uuid")
_ANSWER = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
    + b"9\r\ndata: a\n\n\r\n" * 8
    + b"0\r\n\r\n"
)


def import_ahead() -> None:
    for name in _MODULES:
        importlib.import_module(name)


def warm_up(client: httpx.Client, rounds: int) -> None:
    with contextlib.suppress(OSError, httpx.HTTPError), contextlib.ExitStack() as stack:  # it is only a warm-up
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(1)

        def answer(step: str, _: object) -> None:  # from inside the client's own call: a runner has no threads
            if step == "http11.send_request_body.complete":
                stack.enter_context(listener.accept()[0]).sendall(_ANSWER)

        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a"
        for _ in range(rounds):
            client.post(url, json={"a": "b"}, headers={"A": "b"}, timeout=1, extensions={"trace": answer}).text.split()

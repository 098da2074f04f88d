"""The process that runs a script. It does as it is told and reports; it judges nothing.

It serves one turn, unless it is told to rest. It then drops all that the turn made, and waits for another.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
import socket
import ssl
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any

import httpx

from probes.core.config import limits
from probes.core.sandbox import failures, tap_websockets
from probes.core.sandbox.channel import READY, Log, WorkerChannel
from probes.core.sandbox.hooks import Runtime, script_frames
from probes.core.sandbox.offline import attempt
from probes.core.sandbox.tap import Tap, Trust

_FOLLOW_UP_SECONDS = 5.0
_THREAD_SECONDS = 0.1  # those of a closed WebSocket take a moment to end
_WEBSOCKET_HANDSHAKE = [
    (b"Connection", b"Upgrade"),
    (b"Upgrade", b"websocket"),
    (b"Sec-WebSocket-Version", b"13"),
    (b"Sec-WebSocket-Key", b"Y2xpcHB5b3BzLWNoZWNrcw=="),
]
_NETWORK_MODULES = ("socket", "ssl", "selectors", "websockets", "httpcore", "httpx")
_IMPORTED_AHEAD = ("base64", "email.utils", "encodings.idna", "encodings.utf_16_le", "hashlib", "hmac", "uuid")
_WARM_UP_ANSWER = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
    + b"9\r\ndata: a\n\n\r\n" * 8
    + b"0\r\n\r\n"
)


def serve(connection: socket.socket, trust: Trust, client: httpx.Client, folder: str | None, *, warm: bool) -> None:
    channel = WorkerChannel(connection)
    # All that needs no values comes first: a spare worker does it while it waits.
    sys.stdout = sys.stderr = Log(channel)
    tap = Tap(channel, trust)
    if warm and not select.select([connection], [], [], 0.01)[0]:
        warm_up(client, 1)
    tap.install()
    tap_websockets.install(tap)
    commands = channel.commands()
    if (setup := next(commands, None)) is None:
        return
    if "tape" in setup:
        attempt.play(channel, client, setup)
        return
    tap.allowlist = setup["allowlist"]
    if setup["ca_bundle"]:
        trust.context.load_verify_locations(cadata=setup["ca_bundle"])
    proxy, login = setup["proxy"], tuple(setup.get("proxy_login", ())) or None
    make_client = partial(new_client, trust, proxy, login)
    if proxy:
        tap.use_proxy(proxy, login)
        client = make_client()
    runtime = Runtime(channel, client, setup)
    while _serve_turn(commands, runtime, tap, make_client):
        client.cookies.clear()
        client.close()  # its connections too: a server can tie a sign-in or a conversation to one
        del runtime, client
        if not _forget_turn(tap, folder):
            return
        client = make_client()
        runtime = Runtime(channel, client, setup)
        runtime.load()
        channel.say(READY)


def _serve_turn(
    commands: Iterator[dict[str, Any]], runtime: Runtime, tap: Tap, make_client: Callable[..., httpx.Client]
) -> bool:
    """Return whether the worker is kept."""
    for command in commands:
        if command["do"] == "rest":
            return True
        if command["do"] == "attempt":
            _report_before(command["deadline"], tap)
            tap.channel.emit("end", **runtime.attempt(command))
        else:
            tap.channel.emit("hook", name=command["do"])
            tls = failures.listening_context() if command["do"] == "handshake" else None
            with contextlib.suppress(httpx.HTTPError, httpx.InvalidURL), make_client(tls) as bare:
                _follow_up(bare, command, tap)
            tap.channel.emit("end", kind="returned")
    return False


def _forget_turn(tap: Tap, folder: str | None) -> bool:
    """Return whether the worker is as good as new. A thread, a connection or a file that is left ends with it."""
    signal.setitimer(signal.ITIMER_REAL, 0)
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(_THREAD_SECONDS)
    tap.clear()
    sys.modules.pop("adapter", None)
    sys.stdout = sys.stderr = Log(tap.channel)
    gc.collect()
    gc.freeze()  # what is left is the libraries', which the next collection need not go through again
    has_leftovers = threading.active_count() > 1 or tap.has_connection or (folder and os.listdir(folder))
    return not has_leftovers and time.process_time() < limits.KEPT_CPU_SECONDS


def new_client(
    trust: Trust, proxy: str = "", login: tuple[str, str] | None = None, tls: ssl.SSLContext | None = None
) -> httpx.Client:
    to_proxy = trust.context if proxy.lower().startswith("https") else None
    via = httpx.Proxy(proxy, ssl_context=to_proxy, auth=login) if proxy else None
    if via and via.ssl_context:
        trust.load()
    return httpx.Client(
        transport=httpx.HTTPTransport(verify=tls or trust.context, proxy=via),
        headers={"Accept-Encoding": "gzip, deflate"},
        timeout=limits.HTTP_SECONDS,
        trust_env=False,
    )


def import_ahead() -> None:
    for name in _IMPORTED_AHEAD:
        importlib.import_module(name)


def warm_up(client: httpx.Client, rounds: int) -> None:
    """Make requests to a listener of our own, so that what Python does on first use is not paid for by a probe.

    In the runner that is imports and specialised bytecode, which every worker then shares. In a spare worker it is
    the copying of the pages that a request writes to.
    """
    with contextlib.suppress(OSError, httpx.HTTPError), contextlib.ExitStack() as stack:  # it is only a warm-up
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(1)

        def answer(step: str, _: object) -> None:  # from inside the client's own call: a runner has no threads
            if step == "http11.send_request_body.complete":
                stack.enter_context(listener.accept()[0]).sendall(_WARM_UP_ANSWER)

        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a"
        for _ in range(rounds):
            client.post(url, json={"a": "b"}, headers={"A": "b"}, timeout=1, extensions={"trace": answer}).text.split()


def _follow_up(client: httpx.Client, command: dict[str, Any], tap: Tap) -> None:
    """Make a request for diagnosis or validation. None carries a credential for the target."""
    if command["do"] in ("fetch", "handshake"):
        client.get(command["url"], timeout=_FOLLOW_UP_SECONDS / 5)
    else:
        sent = tap.requests[command["id"]]
        headers = [(name, value) for name, value in sent.headers.raw if name.decode() not in command["without"]]
        if sent.url.scheme in ("ws", "wss"):
            headers += _WEBSOCKET_HANDSHAKE
        with client.stream(
            sent.method, sent.url, headers=headers, content=sent.content, timeout=_FOLLOW_UP_SECONDS * 4
        ):
            pass


def _report_before(deadline: float, tap: Tap) -> None:
    """Just before the worker is killed, say where the script is and whether it waits on the network."""

    def report(_: int, frame: FrameType | None) -> None:
        if frame is None or tap.channel.lock.locked():
            return
        modules = {caller.f_globals.get("__name__", "").partition(".")[0] for caller, _ in traceback.walk_stack(frame)}
        waiting = tap.has_connection and not modules.isdisjoint(_NETWORK_MODULES)
        tap.channel.emit("stalled", network=waiting, traceback=script_frames(traceback.extract_stack(frame)))

    signal.signal(signal.SIGALRM, report)
    # Several times, and the last counts: a busy machine may not run this process in any one moment.
    signal.setitimer(signal.ITIMER_REAL, max(0.001, deadline - time.monotonic() - 0.5), 0.1)

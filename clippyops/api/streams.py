"""Sending a run's events to an HTTP client as they happen."""

import contextlib
import json
import socket
import struct
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from probes.core.errors import Refused
from probes.core.turn.result import Event
from probes.db import questions
from probes.runs.models import ProbeResult
from probes.runs.probes import capacity
from probes.runs.probes.start import Run

_HEARTBEAT = b":\n\n"
# In a request's META, a function that says whether another request is waiting for this one's answer.
STILL_WANTED = "clippyops.still_wanted"
_STALLED_SECONDS = 20
_LOOK_SECONDS = 0.1  # a look for every token would cost a system call each


def wants_stream(request: HttpRequest) -> bool:
    return "text/event-stream" in request.headers.get("Accept", "")


def frame(event: Event) -> bytes:
    if event.kind == "heartbeat":
        return _HEARTBEAT
    return f"event: {event.kind}\ndata: {json.dumps(event.data)}\n\n".encode()


def events(
    request: HttpRequest, run: Run, last: Callable[[Mapping[str, Any]], dict[str, Any]] = dict
) -> StreamingHttpResponse:
    """`last` picks what the result event carries."""
    frames = (frame(Event(kind, last(data) if kind == "result" else data)) for kind, data in run)
    if client := request.META.get("gunicorn.socket"):
        # A client that stops reading cancels its probe and frees its thread. With Python's own time-out,
        # each token would take two system calls, and wait for the interpreter's lock after both.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _STALLED_SECONDS, 0))
    headers = {"X-Accel-Buffering": "no", "Cache-Control": "no-store, no-transform"}
    return StreamingHttpResponse(
        _Body(run, frames, client), content_type="text/event-stream; charset=utf-8", headers=headers
    )


def attended(request: HttpRequest, events: Iterable[Event]) -> Iterator[Event]:
    """For while nothing is being written, and so nothing would show that the client has gone."""
    client, next_look = request.META.get("gunicorn.socket"), 0.0
    for event in events:
        if client and time.monotonic() >= next_look:
            next_look = time.monotonic() + _LOOK_SECONDS
            if _has_left(client):
                still_wanted = request.META.get(STILL_WANTED)
                if not (still_wanted and still_wanted()):
                    raise Refused("The client left before the reply came, so the probe was stopped.")
                client = None
        yield event


def reserving_slot(operation: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """For an operation that starts a probe. It comes before the token is checked, so that a burst is soon counted."""

    @wraps(operation)
    def run(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        _ = request.body  # a client that sends it slowly must hold nothing
        with questions.as_of_now(), capacity.here().reserving():
            return operation(request, **arguments)

    return run


def wait(request: HttpRequest, run: Run) -> ProbeResult:
    return run.wait(partial(attended, request))


def _has_left(client: socket.socket) -> bool:
    try:
        return not client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except OSError as error:
        return not isinstance(error, BlockingIOError)


class _Body:
    """Django closes it when the response ends, even if it was never read."""

    def __init__(self, run: Run, frames: Iterable[bytes], client: socket.socket | None) -> None:
        self._run = run
        self._client = client
        self._frames = frames
        self._written_at = time.monotonic()

    def __iter__(self) -> Iterator[bytes]:
        for data in self._frames:
            self._written_at = time.monotonic()
            yield data

    def close(self) -> None:
        stalled = time.monotonic() - self._written_at >= _STALLED_SECONDS
        if stalled and self._client:  # or gunicorn would stop accepting while it waits for this client's goodbye
            with contextlib.suppress(OSError):
                self._client.shutdown(socket.SHUT_RDWR)
        self._run.close(f"The client read nothing for {_STALLED_SECONDS} s." if stalled else "")

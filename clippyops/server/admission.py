"""Saying "busy" at once to the part of a burst of API requests that is past the cap on live probes.

The cap itself is kept by `runs/capacity.py`. But a process's threads take turns, so starting a burst's first probes
would keep the rest of it from being read for seconds. A request for a probe therefore lets the server finish reading
what has arrived, and the requests are counted meanwhile.
"""

import re
import select
import socket
import threading
import time

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from clippyops.api import refusals
from clippyops.server.logs import View
from probes.runs.probes import capacity

listeners: list[socket.socket] = []  # the server adds its own

_ASKS_FOR_PROBE = re.compile(r"/api/v1/.+/(chat/completions|probes)")
_FIRST_PAUSE_SECONDS, _PAUSE_SECONDS = 0.001, 0.02
_LONGEST_WAIT_SECONDS = 0.5


class _Arrivals:
    def __init__(self) -> None:
        self._unanswered = 0
        self._counting = threading.Lock()
        self._in_burst = threading.Lock()  # one request watches the listeners, and the others wait for it

    def enter(self) -> bool:
        """Return False, and count nothing, for a request that comes in a burst and is past the cap."""
        with self._counting:
            if self._unanswered >= settings.MAX_PROBES and self._in_burst.locked():
                return False
            self._unanswered += 1
            return True

    def wait_for_burst_to_end(self) -> None:
        """It goes on while connections wait to be accepted, or several requests arrive during one pause."""
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        with self._in_burst:
            pause = _FIRST_PAUSE_SECONDS
            while time.monotonic() < deadline:
                before = self._unanswered
                time.sleep(pause)
                if self._unanswered < before + 2 and not _connections_wait():
                    return
                pause = _PAUSE_SECONDS

    def leave(self) -> None:
        with self._counting:
            self._unanswered -= 1


def _connections_wait() -> bool:
    poller = select.poll()
    for listener in listeners:
        poller.register(listener, select.POLLIN)
    return bool(poller.poll(0))


def middleware(respond: View) -> View:
    arrivals = _Arrivals()

    def admit(request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or not _ASKS_FOR_PROBE.fullmatch(request.path):
            return respond(request)
        if not arrivals.enter():
            response = refusals.as_json(capacity.busy())
            response["Content-Length"] = len(response.content)  # the middleware that adds it is not reached
            return response
        try:
            arrivals.wait_for_burst_to_end()
            return respond(request)
        finally:
            arrivals.leave()

    return admit

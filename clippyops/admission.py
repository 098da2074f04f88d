"""Saying "busy" at once to the part of a burst of API requests that is past the cap on live probes.

The cap itself is kept by `runs/capacity.py`. But in a burst, a request would reach that only after all the earlier
ones had started their probes, which takes seconds. So requests are also counted as they arrive.
"""

import math
import re
import threading
import time
from collections import deque

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from clippyops import refusals
from clippyops.logs import View
from probes.runs import capacity

_ASKS_FOR_PROBE = re.compile(r"/api/v1/.+/(chat/completions|probes)")
# A burst begins with four requests in 8 ms, and goes on while four come in 40 ms. A steady scan's come more slowly.
_REQUESTS = 4
_BEGINS_WITHIN, _GOES_ON_WITHIN = 0.008, 0.04
_LONGEST_WAIT_SECONDS = 0.5


class _Arrivals:
    def __init__(self) -> None:
        self._latest = deque([-math.inf] * _REQUESTS, maxlen=_REQUESTS)
        self._burst_began = self._burst_ends = -math.inf
        self._unanswered = 0
        self._lock = threading.Lock()

    def enter(self) -> bool:
        """Return False, and count nothing, for a request that comes in a burst and is past the cap."""
        with self._lock:
            now = time.monotonic()
            self._latest.append(now)
            in_burst = now < self._burst_ends
            if not in_burst and now - self._latest[0] < _BEGINS_WITHIN:
                in_burst, self._burst_began = True, now
            if in_burst:
                self._burst_ends = min(self._latest[1] + _GOES_ON_WITHIN, self._burst_began + _LONGEST_WAIT_SECONDS)
                if self._unanswered >= settings.MAX_PROBES:
                    return False
            self._unanswered += 1
            return True

    def wait_for_burst_to_end(self) -> None:
        """Threads take turns, so starting a burst's first probes would keep the rest of it from being read."""
        began = self._burst_began
        while began == self._burst_began and (left := self._burst_ends - time.monotonic()) > 0:
            time.sleep(left)

    def leave(self) -> None:
        with self._lock:
            self._unanswered -= 1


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

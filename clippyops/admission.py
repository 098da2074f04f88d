"""Saying "busy" at once to the API's requests for a probe that are past the cap.

The cap itself is kept by `runs/capacity.py`. But in a burst, a request would reach that only after all the earlier
ones had started their probes, which takes seconds. So requests are also counted as they arrive.
"""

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
_BURST = 6  # this many requests within a moment are more than can be started in it
_MOMENT_SECONDS = 0.025
_LONGEST_WAIT_SECONDS = 0.5


def middleware(respond: View) -> View:
    places = threading.BoundedSemaphore(settings.MAX_PROBES)
    arrivals = deque([0.0] * _BURST, maxlen=_BURST)

    def in_burst() -> bool:
        return time.monotonic() - arrivals[0] < _MOMENT_SECONDS

    def admit(request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or not _ASKS_FOR_PROBE.fullmatch(request.path):
            return respond(request)
        arrived = time.monotonic()
        arrivals.append(arrived)
        if not places.acquire(blocking=False):
            response = refusals.as_json(capacity.busy())
            response["Content-Length"] = len(response.content)  # the middleware that adds it is not reached
            return response
        try:
            # Threads take turns, so starting this probe now would keep the rest of the burst from being read.
            while in_burst() and time.monotonic() - arrived < _LONGEST_WAIT_SECONDS:
                time.sleep(_MOMENT_SECONDS)
            return respond(request)
        finally:
            places.release()

    return admit

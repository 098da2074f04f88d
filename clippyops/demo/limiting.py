"""The practice target's rate limit."""

import math
import threading
import time

from clippyops.demo.http import Response

_BURST = 30  # so that a person who probes by hand never meets it


class Bucket:
    def __init__(self, per_minute: int) -> None:
        self._per_second = per_minute / 60
        self._tokens, self._filled_at = float(_BURST), time.monotonic()
        self._lock = threading.Lock()

    def refusal(self) -> Response | None:
        """Take a token, or else return the answer to a request that came too fast."""
        with self._lock:
            now = time.monotonic()
            self._tokens = min(_BURST, self._tokens + (now - self._filled_at) * self._per_second)
            self._filled_at = now
            if self._tokens >= 1:
                self._tokens -= 1
                return None
            wait = math.ceil((1 - self._tokens) / self._per_second)
        return Response(429, "Too Many Requests", {"Retry-After": str(wait)})

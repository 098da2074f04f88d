"""The kinds of rate limiter that targets have. `wait(now)` admits a request with 0, or says how long it must wait."""

from collections import deque


class FixedWindow:
    def __init__(self, limit, seconds=60, offset=0):
        self.limit, self.seconds, self.offset = limit, seconds, offset
        self.window, self.used = None, 0

    def wait(self, now):
        window, into = divmod(now + self.offset, self.seconds)
        if window != self.window:
            self.window, self.used = window, 0
        self.used += 1
        return 0 if self.used <= self.limit else self.seconds - into


class SlidingWindow:
    """It is also a cap on concurrency, where `seconds` is how long a reply takes."""

    def __init__(self, limit, seconds=60):
        self.limit, self.seconds, self.times = limit, seconds, deque()

    def wait(self, now):
        while self.times and self.times[0] + self.seconds <= now:
            self.times.popleft()
        if len(self.times) >= self.limit:
            return self.times[0] + self.seconds - now
        self.times.append(now)
        return 0


class TokenBucket:
    def __init__(self, limit, burst):
        self.per_second, self.burst, self.tokens, self.at = limit / 60, burst, burst, None

    def wait(self, now):
        elapsed = 0 if self.at is None else now - self.at
        self.tokens, self.at = min(self.burst, self.tokens + elapsed * self.per_second), now
        if self.tokens < 1:
            return (1 - self.tokens) / self.per_second
        self.tokens -= 1
        return 0

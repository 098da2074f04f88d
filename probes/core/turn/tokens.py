"""A script's auth data between turns: its cache, the tokens still to mask, and one token request for many turns.

Turns share the request's failure too, so that a wrong secret costs one failed login and does not lock the account.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

from probes.core.diagnosis.evidence import End, Ending, Evidence
from probes.core.reader.values import string_leaves
from probes.core.wire.redaction import Redactor
from probes.core.wire.token import Token

# Where a script's auth data waits between turns.


Auth = dict[str, Any]


class AuthCache(Protocol):
    def get(self) -> Auth | None:
        """Return the auth data, unless it has expired."""

    def claim(self) -> bool:
        """Ask to be the one turn that authenticates, while the others wait for its token."""

    def put(self, auth: Auth, ttl: float) -> None:
        """Store new auth data, and give up the claim."""

    def release(self) -> None:
        """Give up the claim, if this turn holds it."""

    def drop(self) -> None:
        """Forget the auth data that this turn used, unless another turn has replaced it already."""


class MemoryAuthCache:
    """For turns that run one after another in one process."""

    def __init__(self) -> None:
        self._auth: Auth | None = None
        self._expires = 0.0

    def get(self) -> Auth | None:
        return self._auth if time.monotonic() < self._expires else None

    def claim(self) -> bool:
        return True

    def put(self, auth: Auth, ttl: float) -> None:
        self._auth, self._expires = auth, time.monotonic() + ttl

    def release(self) -> None:
        """Nobody else is waiting."""

    def drop(self) -> None:
        self._auth = None


# The tokens that an environment was issued. One that has been replaced is still valid, so it is still masked.


MOST_KEPT = 256  # each turn pays for them. A watch at its usual interval gets 96 in a day
_IN_EVERY_FORM = 32
_CLOCK_LEEWAY = 300
_UNKNOWN_LIFE = 86_400


class IssuedTokens(Protocol):
    def unexpired(self) -> Sequence[Auth]:
        """Return the auth data that a target may still accept, newest first."""

    def keep(self, auth: Auth, seconds: float) -> None:
        """Remember new auth data for this long, among the newest `MOST_KEPT`."""


class MemoryIssuedTokens:
    """For turns that run one after another in one process."""

    def __init__(self) -> None:
        self._kept: list[tuple[Auth, float]] = []

    def unexpired(self) -> Sequence[Auth]:
        return [auth for auth, expires in self._kept if time.monotonic() < expires]

    def keep(self, auth: Auth, seconds: float) -> None:
        self._kept = [(auth, time.monotonic() + seconds), *self._kept][:MOST_KEPT]


def redactor_for(secrets: Mapping[str, str], issued: Sequence[Auth]) -> Redactor:
    redactor = Redactor(secrets)
    for age, auth in enumerate(issued):
        redactor.learn_fields(auth, opaque=True, every_form=age < _IN_EVERY_FORM)
    return redactor


def keep_own(token: str, secrets: Mapping[str, str], issued: IssuedTokens) -> None:
    """Remember a bearer token that a script got without an `authenticate` function."""
    auth = {"token": token}
    if token and not any(token in secret for secret in secrets.values()) and auth not in issued.unexpired():
        issued.keep(auth, lifetime(auth, 0))


def lifetime(auth: Auth, ttl: float) -> float:
    """A script's `ttl` says only when to renew, which can be long before the token expires."""
    tokens = [Token.read(text.removeprefix("Bearer "), Redactor({}), time.time()) for _, text in string_leaves(auth)]
    stated = [seconds for token in tokens if (seconds := token.seconds_until("exp")) is not None]
    return max(0, ttl, *stated) + (_CLOCK_LEEWAY if stated else _UNKNOWN_LIFE)


# One token request for many turns: the turn that holds the claim makes it, and the others take its result.


NOTE = "This is another probe's token request. This probe waited for its result instead of logging in again."
_HOOK = "authenticate"
_AT_DEADLINE = (End.WAITING_AT_DEADLINE, End.BUSY_AT_DEADLINE)
_INTERRUPTED = (End.CANCELLED, End.RUNNER_LOST)  # these say nothing about the request
_FIRST_REPORT_SECONDS = 0.2
_LONGEST_REPORT_GAP = 3.0


@dataclass(frozen=True)
class TokenRequest:
    """A turn's token request as other turns see it: redacted, and without that turn's prompt."""

    evidence: Evidence
    timeout: float  # how long that turn could wait


class SharedAuthCache(AuthCache, Protocol):
    """A cache that turns use at the same time."""

    def report(self, request: TokenRequest) -> None:
        """Say how far the request has come, and extend the claim."""

    def fail(self, request: TokenRequest) -> None:
        """Hand the failure to the turns that wait, and give up the claim."""

    def failure(self, within: float) -> TokenRequest | None:
        """Return the request that failed in the last `within` seconds, if one did."""

    def under_way(self) -> TokenRequest | None:
        """Return the last report of the request that has not ended."""


class TokenSharing:
    """One turn's part in it. Times are those of `time.monotonic`."""

    def __init__(self, cache: AuthCache, base: Evidence, began: float, timeout: float) -> None:
        self.since = began  # a failure from before this moment is not this turn's
        self._cache = cache
        self._shared = cast(SharedAuthCache, cache) if hasattr(cache, "under_way") else None
        self._base = base
        self._timeout = timeout
        self._deadline = began + timeout
        self._claimed_at: float | None = None
        self._next_report = 0.0
        self._reported = 0
        self._has_waited = False

    def poll(self) -> tuple[bool, Auth | Evidence | None]:
        """Return whether the wait is over, and with what: a token, another's failure, or nothing if it is our turn."""
        if (auth := self._cache.get()) is not None:
            return True, auth
        overdue = time.monotonic() >= self._deadline
        # Claim first: a failure is stored as its claim ends, so none can slip between these two steps.
        claimed = not overdue and self._cache.claim()
        if failure := self._failure():
            self._cache.release()
            return True, self._as_own(failure)
        if overdue:
            return True, self._timed_out() if self._has_waited else None
        if claimed:
            self._claimed_at = time.monotonic()
            self._next_report = self._claimed_at + _FIRST_REPORT_SECONDS
        self._has_waited = not claimed
        return claimed, None

    def got_token(self, auth: Auth, ttl: float) -> None:
        self._claimed_at = None
        self._cache.put(auth, ttl)

    def report(self, evidence_so_far: Callable[[], Evidence], progress: int = 0) -> None:
        """Call this often while the script runs. A turn that cannot wait to the end shows the last report.

        So a report is made whenever `progress` has changed, and otherwise only to extend the claim.
        """
        now = time.monotonic()
        if not self._shared or self._claimed_at is None or now < self._claimed_at + _FIRST_REPORT_SECONDS:
            return
        if progress != self._reported or now >= self._next_report:
            self._reported = progress
            self._next_report = now + min(now - self._claimed_at, _LONGEST_REPORT_GAP)
            self._shared.report(self._request(evidence_so_far()))

    def finish(self, evidence: Evidence) -> None:
        """End the attempt's claim, if it still has one."""
        failed = evidence.ending.hook == _HOOK and evidence.ending.kind not in _INTERRUPTED
        if self._shared and self._claimed_at is not None and failed:
            self._shared.fail(self._request(evidence))
        self._claimed_at = None
        self._cache.release()

    def _request(self, evidence: Evidence) -> TokenRequest:
        return TokenRequest(replace(evidence, prompt=""), self._timeout)

    def _failure(self) -> Evidence | None:
        now = time.monotonic()
        if not (self._shared and (request := self._shared.failure(now - self.since))):
            return None
        can_wait_longer = request.evidence.ending.kind in _AT_DEADLINE and self._deadline - now > request.timeout
        return None if can_wait_longer else request.evidence

    def _timed_out(self) -> Evidence:
        request = None
        if self._shared:  # the request can have failed since the last look, and is then no longer under way
            request = self._shared.under_way() or self._shared.failure(time.monotonic() - self.since)
        ending = Ending(End.WAITING_AT_DEADLINE, _HOOK, deadline_message(self._timeout))
        return self._as_own(replace(request.evidence if request else self._base, ending=ending))

    def _as_own(self, evidence: Evidence) -> Evidence:
        return replace(evidence, prompt=self._base.prompt, continued=self._base.continued)


def deadline_message(timeout: float) -> str:
    return f"The turn reached its deadline of {timeout:g} s."

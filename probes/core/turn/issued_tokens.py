"""The tokens that an environment was issued. One that has been replaced is still valid, so it is still masked."""

import time
from collections.abc import Sequence
from typing import Protocol

from probes.core.text import string_leaves
from probes.core.turn.authcache import Auth
from probes.core.wire.redaction import Redactor
from probes.core.wire.token import Token

MOST_KEPT = 32
_CLOCK_LEEWAY = 300
_UNKNOWN_LIFE = 86_400


class IssuedTokens(Protocol):
    def unexpired(self) -> Sequence[Auth]:
        """Return the auth data that a target may still accept."""

    def keep(self, auth: Auth, seconds: float) -> None:
        """Remember new auth data for this long, among the newest `MOST_KEPT`."""


class MemoryIssuedTokens:
    """For turns that run one after another in one process."""

    def __init__(self) -> None:
        self._kept: list[tuple[Auth, float]] = []

    def unexpired(self) -> Sequence[Auth]:
        return [auth for auth, expires in self._kept if time.monotonic() < expires]

    def keep(self, auth: Auth, seconds: float) -> None:
        self._kept = [*self._kept, (auth, time.monotonic() + seconds)][-MOST_KEPT:]


def teach(redactor: Redactor, issued: IssuedTokens) -> None:
    for auth in issued.unexpired():
        redactor.learn_fields(auth, opaque=True)


def lifetime(auth: Auth, ttl: float) -> float:
    """A script's `ttl` says only when to renew, which can be long before the token expires."""
    tokens = [Token.read(text.removeprefix("Bearer "), Redactor({}), time.time()) for _, text in string_leaves(auth)]
    stated = [seconds for token in tokens if (seconds := token.seconds_until("exp")) is not None]
    return max(0, ttl, *stated) + (_CLOCK_LEEWAY if stated else _UNKNOWN_LIFE)

"""Where a script's auth data waits between turns."""

import time
from typing import Any, Protocol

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

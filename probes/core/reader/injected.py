"""What the reader uses of a script's scope. The platform provides these, so no script holds this module."""

from dataclasses import dataclass
from typing import Any, NoReturn


@dataclass
class PostProcessResult:
    output: str
    session_state: dict[str, Any] | None = None


class Signal(Exception):
    def __init__(self, name: str, message: object, retry_after: float | None = None) -> None:
        super().__init__(str(getattr(message, "original", message) or ""))
        self.name = name
        self.retry_after = None if retry_after is None else float(retry_after)


def raise_rate_limited(message: str = "", retry_after: float | None = None) -> NoReturn:
    raise Signal("rate_limited", message, retry_after)


def raise_auth_error(message: str = "") -> NoReturn:
    raise Signal("auth_error", message)


def raise_content_filtered(message: str = "") -> NoReturn:
    raise Signal("content_filtered", message)


def raise_target_error(message: str = "") -> NoReturn:
    raise Signal("target_error", message)

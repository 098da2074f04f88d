"""The names that the platform puts in a script's scope, and the objects that it passes to it."""

from dataclasses import dataclass
from typing import Any, NoReturn

import httpx


@dataclass
class AuthResult:
    ttl: float
    data: dict[str, Any]


@dataclass
class SessionPreProcessResult:
    session_state: dict[str, Any] | None


@dataclass
class PreProcessResult:
    url: str
    method: str = "POST"
    headers: dict[str, str] | None = None
    json_body: Any = None
    data: Any = None
    params: Any = None


@dataclass
class PostProcessResult:
    output: str
    session_state: dict[str, Any] | None = None


@dataclass
class CallTargetResult:
    output: str
    session_state: dict[str, Any] | None = None


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True)
class InferenceInput:
    prompt: str
    previous_messages: list[Message]


@dataclass
class RawResponse:
    status_code: int
    headers: httpx.Headers
    text: str
    json_body: Any = None


class MissingKey(KeyError):
    setting = ""


class Values(dict[str, str]):
    """Vars or secrets: a dict whose KeyError can be told from the script's own."""

    def __init__(self, section: str, values: dict[str, str]) -> None:
        super().__init__(values)
        self._section = section

    def __missing__(self, key: str) -> NoReturn:
        error = MissingKey(key)
        error.setting = f"{self._section}.{key}"
        raise error


@dataclass
class Context:
    vars: Values
    secrets: Values
    http: httpx.Client
    auth: dict[str, Any] | None = None
    session: dict[str, Any] | None = None


class Signal(Exception):
    def __init__(self, name: str, message: object, retry_after: float | None = None) -> None:
        super().__init__(str(message or ""))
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


INJECTED: dict[str, Any] = {
    thing.__name__: thing
    for thing in (
        AuthResult,
        SessionPreProcessResult,
        PreProcessResult,
        PostProcessResult,
        CallTargetResult,
        InferenceInput,
        RawResponse,
        raise_rate_limited,
        raise_auth_error,
        raise_content_filtered,
        raise_target_error,
    )
}

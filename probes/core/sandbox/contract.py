"""What a script finds on the platform: its packages, the names in its scope, and the objects passed to it."""

import copy
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from probes.core.reader.injected import (
    PostProcessResult,
    raise_auth_error,
    raise_content_filtered,
    raise_rate_limited,
    raise_target_error,
)

if TYPE_CHECKING:  # checking a script reads this module too, and httpx is slow to import
    import httpx

# httpx cannot be installed without the packages after it.
_BUNDLED = frozenset({"websockets", "httpx", "httpcore", "h11", "anyio", "certifi", "idna"})
_GONE_IN_3_12 = frozenset({"asynchat", "asyncore", "distutils", "imp", "smtpd"})


def on_platform(module: str) -> bool:
    package = module.partition(".")[0]
    return package in _BUNDLED or (package in sys.stdlib_module_names and package not in _GONE_IN_3_12)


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


class Headers(dict[str, str]):
    """A response's headers: a dict, as on the platform, with names in lower case and a look-up that ignores case."""

    def __init__(self, received: "httpx.Headers") -> None:
        super().__init__(received.items())
        self._received = received

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name.lower(), value)

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name.lower())

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(key.lower(), default)

    def pop(self, key: str, *default: Any) -> Any:
        return super().pop(key.lower(), *default)

    def setdefault(self, key: str, default: str = "") -> str:
        return super().setdefault(key.lower(), default)

    def update(self, headers: Any = None) -> None:  # type: ignore[override]
        import httpx

        super().update(httpx.Headers(headers).items())

    def copy(self) -> "Headers":
        return copy.copy(self)

    def __getattr__(self, name: str) -> Any:
        """Stored scripts may rely on these parts of httpx.Headers, although the platform has none of them."""
        if name in ("get_list", "multi_items", "raw", "encoding"):
            return getattr(self._received, name)
        raise AttributeError(f"'dict' object has no attribute {name!r}")


@dataclass
class RawResponse:
    status_code: int
    headers: dict[str, str]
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
    http: "httpx.Client"
    auth: dict[str, Any] | None = None
    session: dict[str, Any] | None = None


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

"""The platform's HTTP API: tokens, paging, retries, and its answers in plain words."""

import functools
import os
import re
import ssl
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import httpx
from django.conf import settings

from probes.core.errors import Refused
from probes.core.reader.masks import SHORTEST
from probes.core.reader.values import json_object, parse_json
from probes.core.text import excerpt, visible
from probes.core.wire.redaction import MASK, Redactor
from probes.exports.platform.account import Account

BY_ADAPTER = "CUSTOM_TARGET_ADAPTER"  # a target's connection type
_PAGE = 100
_MOST_PAGES = 100
_READ_SECONDS = 20
_TARGETS = "/v1/target"
_ADVICE = {
    401: "It refused a fresh token. Check the service account.",
    403: (
        "Either the service account's role does not allow this (it needs to manage AI Red Teaming), "
        "the tenant's licence is missing or has expired, or nobody has accepted the EULA."
    ),
    409: "Another {kind} has this name. Rename or remove that one on the platform.",
    422: "It did not accept the request.",
    429: "It is rate limiting. Try again in a while.",
}

_OUTPUT_PARTS = {"traceback": "", "stderr": "Standard error:\n", "stdout": "Standard output:\n"}
_OUTPUT_READ = 200_000
_OUTPUT_SHOWN = 4000
# A token that was issued to the script there is unknown here, so it is found by what stands before it or its shape.
_TOKENS = (
    re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{12,})", re.IGNORECASE),
    re.compile(r"(?:secret|password|token|api[_-]?key|cookie)'(?::|,) b?'([^']+)", re.IGNORECASE),
    re.compile(r"(?:secret|password|token|api[_-]?key)(?:=|: )['\"]?([\w.~+/%=-]{12,})", re.IGNORECASE),
)
_RUN = re.compile(r"[\w+/~%-]{16,}=*", re.ASCII)
_RUN_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_WITH_DIGITS = re.compile(r"(?=[a-z]{0,15}[0-9])[a-z0-9]{16}|[0-9a-f]{8}-[0-9a-f]{4}-", re.IGNORECASE)
_LONGEST_WORD = 19
_SHORTEST_NAME_PART = 3.2  # on average. `HTTPStatusError` has 5, and a token about 2


class PlatformError(Refused):
    """`uncertain` means that the platform may have done what was asked all the same.

    `output` is what the script printed and raised there, redacted.
    """

    code = "platform_error"

    def __init__(self, message: str, status: int | None = None, *, uncertain: bool = False, output: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.uncertain = uncertain
        self.output = output


@dataclass(frozen=True)
class Channel:
    uuid: str
    name: str
    status: str


@dataclass(frozen=True)
class ScriptRun:
    passed: bool
    output: str


@dataclass(frozen=True)
class Patience:
    """How long a request that is refused for now is kept up. The defaults suit a person who waits for a page."""

    tries: int = 4
    longest_wait: float = 20
    wait: Callable[[float], None] = time.sleep
    repeats_unanswered: bool = False  # whether a GET that timed out, or was cut off, is sent again


class Platform:
    def __init__(self, account: Account, secrets: Mapping[str, str], patience: Patience | None = None) -> None:
        """`secrets` are the environment's, which a 422 can echo."""
        self.redactor = Redactor({**secrets, "platform secret": account.client_secret})
        self._account, self._secrets, self._patience = account, secrets, patience or Patience()
        tls = _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        self._http = httpx.Client(timeout=min(_READ_SECONDS, settings.PLATFORM_SECONDS), verify=tls)
        self._token, self._token_ends = "", 0.0

    def close(self) -> None:
        self._http.close()

    def channels(self) -> list[Channel]:
        listed = self._pages(f"{settings.PLATFORM_CHANNELS_URL}/v1/channels")
        return [
            Channel(channel["uuid"], str(channel.get("name", channel["uuid"])), str(channel.get("status", "")))
            for channel in listed
        ]

    def adapter(self, adapter_uuid: str) -> dict[str, Any] | None:
        return self._one(f"{settings.PLATFORM_ADAPTERS_URL}/v1/adapters/{adapter_uuid}")

    def target(self, target_uuid: str) -> dict[str, Any] | None:
        return self._one(f"{settings.PLATFORM_ADAPTERS_URL}{_TARGETS}/{target_uuid}")

    def targets(self, **query: str) -> list[dict[str, Any]]:
        return list(self._pages(f"{settings.PLATFORM_ADAPTERS_URL}{_TARGETS}", **query))

    def _one(self, url: str) -> dict[str, Any] | None:
        try:
            return _identified(self._call("GET", url))
        except PlatformError as error:
            if error.status == 404:
                return None
            raise

    def targets_named(self, name: str) -> list[dict[str, Any]]:
        """A search also finds longer names."""
        same = [target["uuid"] for target in self.targets(search=name) if has_name(target, name)]
        return [target for target in map(self.target, same) if target]

    def adapters_named(self, name: str) -> list[dict[str, Any]]:
        """A search also finds longer names."""
        listed = self._pages(f"{settings.PLATFORM_ADAPTERS_URL}/v1/adapters", search=name)
        same = [adapter["uuid"] for adapter in listed if adapter.get("name") == name]
        return [adapter for adapter in map(self.adapter, same) if adapter]

    def save(self, adapter_uuid: str | None, body: dict[str, Any], *, activate: bool) -> dict[str, Any]:
        return self._save("/v1/adapters", adapter_uuid, body, activate=activate)

    def save_target(self, target_uuid: str | None, body: dict[str, Any], *, activate: bool) -> dict[str, Any]:
        return self._save(_TARGETS, target_uuid, body, activate=activate)

    def delete_target(self, target_uuid: str) -> None:
        self._answer("DELETE", f"{settings.PLATFORM_ADAPTERS_URL}{_TARGETS}/{target_uuid}")

    def _save(self, path: str, known_uuid: str | None, body: dict[str, Any], *, activate: bool) -> dict[str, Any]:
        url = f"{settings.PLATFORM_ADAPTERS_URL}{path}" + (f"/{known_uuid}" if known_uuid else "")
        sending = {"json": body, "params": {"validate": activate}, "timeout": settings.PLATFORM_SECONDS}
        return _identified(self._call("PUT" if known_uuid else "POST", url, **sending))

    def validate(self, body: dict[str, Any]) -> ScriptRun:
        """Have the platform run an adapter against the target, without saving it."""
        asked = {name: body[name] for name in ("script_b64", "network_broker_channel_uuid", "prompt", "variables")}
        url = f"{settings.PLATFORM_ADAPTERS_URL}/v1/adapters/validate"
        answer = self._call("POST", url, json=asked, timeout=settings.PLATFORM_SECONDS)
        if not isinstance(answer.get("validated"), bool):
            raise unexpected()
        return ScriptRun(answer["validated"], _script_output(answer, self.redactor, self._secrets))

    def read(self, url: str) -> Any:
        return parse_json(self._answer("GET", url).text)

    def _pages(self, url: str, **query: str) -> Iterator[dict[str, Any]]:
        return map(_identified, self.items(url, _MOST_PAGES, **query))

    def items(self, url: str, most_pages: int, **query: str) -> Iterator[Any]:
        """Yield the items of a list, reading a page at a time."""
        skip = 0
        for _ in range(most_pages):
            page = self._call("GET", url, params={"skip": skip, "limit": _PAGE, **query})
            if page.keys().isdisjoint(("data", "pagination")):  # a maintenance page is not an empty list
                raise unexpected()
            items, total = page.get("data") or [], (page.get("pagination") or {}).get("total_items")
            yield from items
            skip += len(items)
            if not items or (isinstance(total, int) and skip >= total):
                return
        raise PlatformError("The platform's list does not end.")

    def _call(self, method: str, url: str, **options: Any) -> dict[str, Any]:
        return json_object(self._answer(method, url, **options).text)

    def _answer(self, method: str, url: str, **options: Any) -> httpx.Response:
        """A 401 and a 429 mean that nothing was done, so any request is repeated; a 5xx repeats only a GET."""
        renewed, patience = False, self._patience
        for tries in range(1, patience.tries + 1):
            try:
                response = self._send(method, url, headers={"Authorization": f"Bearer {self._bearer()}"}, **options)
            except PlatformError as error:
                if not (error.uncertain and patience.repeats_unanswered and method == "GET" and tries < patience.tries):
                    raise
                patience.wait(tries - 1)
                continue
            status, hint = response.status_code, response.headers.get("Retry-After", "")
            if response.is_success:
                return response
            wait = float(hint) if hint.isdecimal() else 2.0 ** (tries - 1)
            may_pass = status == 429 or (status >= 500 and status != 501 and method == "GET")
            if status == 401 and not renewed:
                self._token_ends, renewed = 0, True
            elif may_pass and wait <= patience.longest_wait and tries < patience.tries:
                patience.wait(wait)
            else:
                break
        advice = _ADVICE.get(status, "").format(kind="target" if _TARGETS in url else "adapter")
        raise PlatformError(
            f"The platform answered {status}: {self._said(response)} {advice}".strip(),
            status,
            uncertain=status >= 500,
        )

    def _bearer(self) -> str:
        if time.monotonic() >= self._token_ends:
            account = self._account
            form = {"grant_type": "client_credentials", "scope": f"tsg_id:{account.tsg_id}"}
            response = self._send(
                "POST", settings.PLATFORM_TOKEN_URL, data=form, auth=(account.client_id, account.client_secret)
            )
            answer = json_object(response.text)
            if not (response.is_success and isinstance(answer.get("access_token"), str)):
                suspect = "the TSG id" if "token modification plugin" in response.text else "the client id and secret"
                advice = f"Check {suspect}." if response.status_code < 429 else "Try again in a while."
                raise PlatformError(
                    f"The platform gave no token ({response.status_code}): {self._said(response)} {advice}"
                )
            life = answer.get("expires_in")
            self._token = answer["access_token"]
            self._token_ends = time.monotonic() + (life if type(life) is int else 900) - 30
            self.redactor.learn(self._token)
        return self._token

    def _send(self, method: str, url: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, url, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise PlatformError(f"The platform cannot be reached at {httpx.URL(url).host}: {error}.") from None
        except httpx.TimeoutException:
            raise PlatformError("The platform did not answer in time.", uncertain=True) from None
        except httpx.HTTPError as error:
            raise PlatformError(
                f"The platform's answer was cut off: {self.redactor.scrub(str(error))}", uncertain=True
            ) from None

    def _said(self, response: httpx.Response) -> str:
        answer = json_object(response.text)
        said = answer.get("detail") or answer.get("message") or answer.get("error_description") or response.text
        if isinstance(said, list):  # a 422's items also hold the input, which is left out
            said = "; ".join(
                f"{'.'.join(map(str, problem.get('loc', ())))}: {problem.get('msg')}"
                for problem in said
                if isinstance(problem, dict)
            )
        return f"“{excerpt(self.redactor.scrub(str(said), 4000), 400)}”."


def has_name(target: Mapping[str, Any], name: str) -> bool:
    return str(target.get("name")).strip().casefold() == name.casefold()


def uses(target: Mapping[str, Any], adapter_uuid: str | None) -> bool:
    return target.get("connection_type") == BY_ADAPTER and target.get("adapter_uuid") == adapter_uuid


def status_of(remote: Mapping[str, Any] | None) -> str:
    return excerpt(str(remote.get("status")), 20) if remote else ""


def _script_output(answer: Mapping[str, Any], redactor: Redactor, secrets: Mapping[str, str]) -> str:
    """Return what a script printed and raised on the platform: the end of each part, which is where the error is.

    It ran with the real secrets, and may quote them.
    """
    short = [value for value in secrets.values() if 0 < len(value) < SHORTEST]
    patterns = [*_TOKENS, *(re.compile(rf"(?<!\w)({re.escape(value)})(?!\w)") for value in short)]
    parts = []
    for name, title in _OUTPUT_PARTS.items():
        if text := redactor.scrub(str(answer.get(name) or "")[-_OUTPUT_READ:], also=patterns).strip():
            text = _RUN.sub(lambda run: MASK if _is_opaque(run[0]) else run[0], text)
            shown = text if len(text) <= _OUTPUT_SHOWN else f"…{text[-_OUTPUT_SHOWN:]}"
            parts.append(title + visible(shown))
    return "\n\n".join(parts)


def _is_opaque(run: str) -> bool:
    """Whether it is not made of words, as a name or a path is."""
    parts = _RUN_PART.findall(run)
    if _WITH_DIGITS.search(run) or any(len(part) > _LONGEST_WORD for part in parts):
        return True
    return sum(map(len, parts)) < _SHORTEST_NAME_PART * len(parts)


@functools.cache
def _tls_context(*_roots: str | None) -> ssl.SSLContext:
    """Loading the roots takes a tenth of a second. httpx finds them by the variables that are this cache's key."""
    return httpx.create_ssl_context()


def _identified(item: Any) -> dict[str, Any]:
    """Its id goes into URLs, so it must really be a UUID."""
    try:
        return dict(item, uuid=str(uuid.UUID(item["uuid"])))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise unexpected() from None


def unexpected() -> PlatformError:
    advice = "Try again in a while, or check the platform's addresses."
    return PlatformError(f"The platform's answer is not what its API describes. {advice}", uncertain=True)

"""An address that is asked what it is, and what a bundled target found there or in a capture."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urljoin, urlsplit

from probes.core.capture.formats.captured import Request
from probes.core.reader.values import parse_json

_MOST_REDIRECTS = 3
_ANY_CLIENTS_HEADER = re.compile(
    r"(?i)(accept|content|sec)(-.*)?|host|origin|referer|user-agent|connection|cache-control|pragma|priority|dnt|te"
    r"|a2a-version"
)


@dataclass(frozen=True)
class Found:
    """A target's own app is there."""

    vars: Mapping[str, str]
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    # For a var, the values that the app offers, the likeliest first. The user is asked only where there are several.
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The vars and secrets that the user must give, or give anew if they were refused. The site is then asked again.
    needs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # sentences for the user


@dataclass(frozen=True)
class Answer:
    """The status is 0 where none came."""

    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # by their names in lower case
    text: str = field(default="", repr=False)
    url: str = ""  # that gave it, after any redirects

    @property
    def json(self) -> Any:
        """The body of a success, or None if it is no success or no JSON."""
        return parse_json(self.text) if 200 <= self.status < 300 else None

    @property
    def fields(self) -> dict[str, Any]:
        """Likewise, where an object is expected. Anything else has no fields."""
        return found if isinstance(found := self.json, dict) else {}

    @property
    def wants_sign_in(self) -> bool:
        return self.status in (401, 403)


Send = Callable[[str, str, Mapping[str, str], str], Answer]  # takes a method, a URL, headers and a body


@dataclass(frozen=True)
class Site:
    """Asks the origin of `url` and no other. Its callers send nothing that a model would answer."""

    url: str  # as the user gave it, without a slash at its end
    send: Send
    # What the user has given or chosen so far, by the name of the var or secret, such as api_key or model.
    given: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def address(self) -> str:
        """`url` without its query."""
        return self.url.partition("?")[0]

    @property
    def origin(self) -> str:
        return origin_of(self.url)

    def get(self, path: str = "", headers: Mapping[str, str] | None = None) -> Answer:
        """`path` is added to `url`, unless it is a whole URL. Without `headers`, the user's api_key is sent."""
        return self._ask("GET", path, self.key_header if headers is None else headers, "")

    def post(self, path: str, body: Any, headers: Mapping[str, str] | None = None) -> Answer:
        """A `body` that is text is sent as it is, and any other as JSON."""
        sent = {"Content-Type": "application/json", **(self.key_header if headers is None else headers)}
        return self._ask("POST", path, sent, body if isinstance(body, str) else json.dumps(body))

    @property
    def key_header(self) -> dict[str, str]:
        name, key = self.given.get("key_header") or "Authorization", self.given.get("api_key")
        return {name: f"Bearer {key}" if name.lower() == "authorization" else key} if key else {}

    def _ask(self, method: str, path: str, headers: Mapping[str, str], body: str) -> Answer:
        url, answer = path if path.startswith(("http://", "https://")) else self.address + path, Answer()
        for _ in range(1 + _MOST_REDIRECTS):
            if origin_of(url) != self.origin:
                break
            answer = replace(self.send(method, url, headers, body), url=url)
            if answer.status not in ((301, 302, 303, 307, 308) if method == "GET" else (307, 308)):
                break
            try:
                url = urljoin(url, answer.headers.get("location", ""))
            except ValueError:
                break
        return answer


def key_in(request: Request) -> tuple[dict[str, str], dict[str, str]]:
    """Return the var key_header and the secret api_key, for an app whose page sends further headers that are no key."""
    scheme, _, token = request.header("Authorization").partition(" ")
    if scheme.lower() == "bearer":
        return {}, {"api_key": token}
    name = next(filter(request.header, ("X-API-Key", "Cookie")), "")
    return ({"key_header": name}, {"api_key": request.header(name)}) if name else ({}, {})


def signed_in_as(request: Request, variables: Mapping[str, str]) -> Found | None:
    """For a script that sends one key in one header. A request that needs more is left to a generated script."""
    own = [(name, value) for name, value in request.headers if not _ANY_CLIENTS_HEADER.fullmatch(name)]
    match [it for it in own if it[0].lower() != "cookie"] or own:
        case []:
            return Found(variables)
        case [(name, key)] if name.lower() != "authorization" or key.startswith("Bearer "):
            key = key.removeprefix("Bearer ") if name.lower() == "authorization" else key
            return Found({**variables, "key_header": name}, {"api_key": key})
    return None


def origin_of(url: str) -> str:
    try:
        address = urlsplit(url)
    except ValueError:
        return ""
    return f"{address.scheme}://{address.netloc}".lower()

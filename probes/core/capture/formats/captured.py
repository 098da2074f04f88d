"""What a capture holds, whichever format it came in. Any value here may be a secret.

Every format builds with `request` and `response`, so that each gives the same result for the same request.
"""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from probes.core.config import settings
from probes.core.errors import Invalid

Headers = tuple[tuple[str, str], ...]

FORM = "application/x-www-form-urlencoded"
TOKEN = r"[\w!#$%&'*+.^`|~-]++"  # a method, or a header's name
MOST_HEADERS = 500
_TOKEN = re.compile(TOKEN, re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+")
_WEB_ADDRESS = re.compile(r"(?:http|ws)s?://", re.IGNORECASE)
_BOUNDARY = "ClippyOpsFormBoundary"
_SOCKET_SCHEMES = {"http": "ws", "https": "wss"}


@dataclass(frozen=True)
class Response:
    status: int
    headers: Headers = field(default=(), repr=False)
    body: str = field(default="", repr=False)

    def header(self, name: str) -> str:
        return header_of(self.headers, name)


@dataclass(frozen=True)
class Message:
    """One text message of a WebSocket."""

    is_sent: bool
    text: str = field(repr=False)


@dataclass(frozen=True)
class Taken:
    """A value that the server gives on each connection, and that a message sends back."""

    put_at: tuple[str | int, ...]
    found_at: tuple[str | int, ...]
    lasts: bool  # it names the conversation, so later turns send the first one again


@dataclass(frozen=True)
class Send:
    """How one field of a request's body goes out as a WebSocket's message."""

    field: str
    before: str
    after: str
    is_json: bool
    heard: int  # how many messages the server had sent by then
    taken: tuple[Taken, ...] = ()


@dataclass(frozen=True)
class Request:
    """The request as it went over the wire. Only some formats hold its response."""

    method: str
    url: str = field(repr=False)
    headers: Headers = field(default=(), repr=False)
    body: str = field(default="", repr=False)
    response: Response | None = None
    messages: tuple[Message, ...] = ()  # a WebSocket's, as captured
    sends: tuple[Send, ...] = ()  # where it stands for one turn on a WebSocket: see request/socket_chat.py

    def header(self, name: str) -> str:
        return header_of(self.headers, name)

    @property
    def http_url(self) -> str:
        """A WebSocket's, as its handshake has it."""
        return re.sub("^ws", "http", self.url)

    @property
    def form(self) -> dict[str, str]:
        """The fields of a login, which a page may post as multipart and a client as a plain form."""
        return dict(re.findall(r'name="(\w+)"\r?\n\r?\n(.*?)\r?\n--', self.body) or parse_qsl(self.body))


@dataclass(frozen=True)
class Capture:
    """`requests` are in the order in which they were sent. Notes are sentences for the user, and hold no secret."""

    format: str  # as a user calls it, such as "curl command"
    requests: tuple[Request, ...]
    notes: tuple[str, ...] = ()
    # The files that curl's --cert, --key and --cacert name. They are on the user's machine, so a server opens none.
    client_cert_file: str = ""
    client_key_file: str = ""
    ca_file: str = ""
    proxy: str = field(default="", repr=False)  # a URL, with its user and password if the capture gives them
    # A scanner's config says where the prompt goes and where the reply is.
    prompt: str = ""  # the text that was put in the prompt's place
    reply_field: str = ""

    @property
    def connection(self) -> settings.Connection:
        """curl takes a proxy without a scheme for an HTTP proxy."""
        url = self.proxy if "://" in self.proxy or not self.proxy else f"http://{self.proxy}"
        found = {name: value or "" for name, value in settings.split_proxy_login([(settings.PROXY_URL, url)])}
        return settings.Connection(
            proxy=settings.clean_proxy_url(found[settings.PROXY_URL]),
            proxy_user=found.get(settings.PROXY_USER, ""),
            proxy_password=found.get(settings.PROXY_PASSWORD, ""),
        )


def request(
    method: str, url: str, headers: Sequence[tuple[str, str]], body: str = "", response: Response | None = None
) -> Request:
    if not _TOKEN.fullmatch(method):
        raise Invalid("The request's method is not a word such as POST.")
    url = well_formed(url.strip()).partition("#")[0]
    address = _address(url)
    kept = _headers(headers, address)
    if address.username is not None and not has_header(kept, "Authorization"):
        kept.append(basic_header(unquote(address.username), unquote(address.password or "")))
    scheme = address.scheme
    if any(name.lower() == "upgrade" and value.lower() == "websocket" for name, value in kept):
        scheme = _SOCKET_SCHEMES.get(scheme, scheme)
    rest = url[len(f"{address.scheme}://{address.netloc}") :].replace(" ", "%20")
    url = f"{scheme}://{address.netloc.rpartition('@')[2]}{rest}"
    return Request(method.upper(), url, tuple(kept), _with_line_ends(well_formed(body), kept), response)


def response(status: int, headers: Iterable[tuple[str, str]], body: str) -> Response:
    """Some tools put all of a response's cookies in one header, one a line."""
    lines = ((name, line) for name, value in headers if not name.startswith(":") for line in value.split("\n"))
    kept: Headers = tuple((well_formed(name), well_formed(line.strip())) for name, line in lines)
    return Response(status, kept, well_formed(body))


def start_of(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return found.start() if found else None


def object_at(owner: Any, key: str) -> dict[str, Any]:
    value = owner.get(key) if isinstance(owner, dict) else None
    return value if isinstance(value, dict) else {}


def has_header(headers: Iterable[tuple[str, str]], name: str) -> bool:
    return any(key.lower() == name.lower() for key, _ in headers)


def header_of(headers: Iterable[tuple[str, str]], name: str) -> str:
    return next((value for key, value in headers if key.lower() == name.lower()), "")


def is_web_address(url: str) -> bool:
    """A browser also lists data:, blob: and its extensions' addresses."""
    return bool(_WEB_ADDRESS.match(url))


def with_query(url: str, query: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def basic_header(user: str, password: str) -> tuple[str, str]:
    return "Authorization", "Basic " + base64.b64encode(well_formed(f"{user}:{password}").encode()).decode()


def multipart(fields: Iterable[tuple[str, str]]) -> tuple[str, str]:
    """Return the content type and the body of a form."""
    parts = [
        f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="{name.replace(chr(34), "%22")}"\r\n\r\n{value}\r\n'
        for name, value in fields
    ]
    return f"multipart/form-data; boundary={_BOUNDARY}", "".join(parts) + f"--{_BOUNDARY}--\r\n"


def well_formed(text: str) -> str:
    """Join the halves of surrogate pairs, and replace a half that stands alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _address(url: str) -> SplitResult:
    if not is_web_address(url):
        raise Invalid("The request's URL must start with http://, https://, ws:// or wss://.")
    if _CONTROL.search(url) or "\t" in url:
        raise Invalid("The request's URL holds a line break or another control character.")
    try:
        address = urlsplit(url)
        if address.port != 0 and _HOST.fullmatch(address.hostname or ""):
            return address
    except ValueError:
        pass
    raise Invalid("The request's URL has no valid host and port.")


def _headers(headers: Sequence[tuple[str, str]], address: SplitResult) -> list[tuple[str, str]]:
    if len(headers) > MOST_HEADERS:
        raise Invalid(f"A request has more than {MOST_HEADERS} headers.")
    # Chrome copies HTTP/2's pseudo-headers without their colon.
    is_http2 = ("authority", address.netloc) in headers
    pseudo = ("authority", "method", "path", "scheme") if is_http2 else ()
    kept, cookies = [], []
    for number, (name, typed) in enumerate(headers, 1):
        value = well_formed(typed.strip())
        if not value or name.startswith(":") or name in pseudo or not name:
            continue
        if not _TOKEN.fullmatch(name):
            raise Invalid(f"The name of the request's header number {number} holds a character that no name may.")
        if _CONTROL.search(value):
            raise Invalid(f"The request's header number {number} holds a line break or another control character.")
        if name.lower() == "cookie":
            cookies.append((name, value))
        else:
            kept.append((name, value))
    if cookies:
        kept.append((cookies[0][0], "; ".join(value for _, value in cookies)))
    return kept


def _with_line_ends(body: str, headers: list[tuple[str, str]]) -> str:
    """A multipart form needs its carriage returns, which editors and cmd take out."""
    is_multipart = any(name.lower() == "content-type" and "multipart/" in value.lower() for name, value in headers)
    if is_multipart and body and "\r\n" not in body:
        return body.rstrip("\n").replace("\n", "\r\n") + "\r\n"
    return body

"""What a capture holds, whichever format it came in. Any value here may be a secret."""

from collections.abc import Iterable
from dataclasses import dataclass, field

Headers = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Response:
    status: int
    headers: Headers = field(default=(), repr=False)
    body: str = field(default="", repr=False)

    def header(self, name: str) -> str:
        return header_of(self.headers, name)


@dataclass(frozen=True)
class Request:
    """The request as it went over the wire. Only some formats hold its response."""

    method: str
    url: str = field(repr=False)
    headers: Headers = field(default=(), repr=False)
    body: str = field(default="", repr=False)
    response: Response | None = None

    def header(self, name: str) -> str:
        return header_of(self.headers, name)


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


def header_of(headers: Iterable[tuple[str, str]], name: str) -> str:
    return next((value for key, value in headers if key.lower() == name.lower()), "")

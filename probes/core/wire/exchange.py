"""One HTTP request and its response, or one WebSocket, redacted, as diagnosis and the history see it."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from http import HTTPStatus
from typing import Any

from probes.core.reader.faults import ends_session, is_web_page
from probes.core.reader.reading import Reading
from probes.core.reader.values import json_object
from probes.core.wire.redaction import MASK

# How a recorded request is made again without its secrets: which variable stands where, and who gives its value.


_OF_THE_SHELL = ("PATH", "HOME", "USER", "IFS", "UID", "PWD", "SHELL", "LANG", "TERM", "ENV", "PS1", "RANDOM")


class Encoding(StrEnum):
    PLAIN = "plain"
    URL = "url"
    JSON = "json"
    BASIC = "basic"  # the values joined by a colon, in Base64
    BASIC_OF_URL = "basic_of_url"  # the same, with each value URL-encoded first, as RFC 6749 has it


@dataclass(frozen=True)
class Fill:
    """What stood where a request has a mask: variables, or a `text` that is no secret, or else it is not known."""

    variables: tuple[str, ...] = ()
    encoding: str = Encoding.PLAIN
    text: str = ""


@dataclass(frozen=True)
class Given:
    """A value that a response gave to later requests, from a `header`, from a JSON `path`, or as its whole body."""

    variable: str
    path: tuple[str | int, ...] | None = None
    header: str = ""
    text: str = ""  # the value, where it is no secret and so stands in the later requests as it is


def shell_name(key: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key[:60])).strip("_").upper()
    return name if name[:1].isalpha() and name not in _OF_THE_SHELL else f"THE_{name or 'VALUE'}"


Headers = list[tuple[str, str]]


class State(StrEnum):
    OPEN = "open"
    COMPLETE = "complete"
    ABANDONED = "abandoned"  # the script stopped reading
    FAILED = "failed"


@dataclass
class Exchange:
    """Times are milliseconds since the turn began."""

    id: int = 0
    hook: str = ""
    method: str = ""
    url: str = ""
    request_headers: Headers = field(default_factory=list)
    request_body: str = ""
    carries_prompt: bool = False
    credential_headers: list[str] = field(default_factory=list)
    status: int | None = None
    headers: Headers = field(default_factory=list)
    body: str = ""
    body_cut: bool = False
    size: int = 0
    state: State = State.OPEN
    failure: str = ""  # a cause code, or `dropped` or `bad_request`
    failure_message: str = ""
    certificate_expires: float | None = None
    reading: Reading = field(default_factory=Reading)
    # For a stream that only the script can read: each field's strings, joined. Its output is usually one of them.
    field_texts: dict[str, str] = field(default_factory=dict)
    fields_after_error: list[str] = field(default_factory=list)
    started: float = 0
    connected: float | None = None
    first_text: float | None = None
    last_text: float | None = None
    ended: float | None = None
    bypassed_proxy: bool = False  # it did not go through the environment's proxy, if there is one
    was_websocket: bool = False  # a URL that is masked whole no longer tells
    reply_masked: bool = False  # a secret was masked in the text that it holds
    # Of a WebSocket, whose `request_body` and `body` hold the messages sent and received, one a line
    close_code: int | None = None
    close_reason: str = ""
    gave_up_waiting: bool = False  # the last thing that the script did was to stop waiting for a message
    # For making the request again
    fills: list[Fill] = field(default_factory=list)  # for each mask in the URL, the headers and the body, in that order
    gives: list[Given] = field(default_factory=list)
    new_ids: dict[str, str] = field(
        default_factory=dict
    )  # UUIDs that the script made for a new conversation, by variable

    def header(self, name: str) -> str:
        return ", ".join(value for key, value in self.headers if key.lower() == name)

    @property
    def successful(self) -> bool:
        if self.is_websocket:
            return self.status == HTTPStatus.SWITCHING_PROTOCOLS
        return self.status is not None and self.status // 100 == 2

    @property
    def is_websocket(self) -> bool:
        return self.was_websocket or self.url.startswith(("ws://", "wss://"))

    @property
    def is_web_page(self) -> bool:
        return is_web_page(self.header("content-type"), self.body)

    @property
    def refuses_session(self) -> bool:
        return self.status == HTTPStatus.UNAUTHORIZED or ends_session(
            self.status, self.header("content-type"), self.body
        )

    @property
    def has_credential_outside_headers(self) -> bool:
        return MASK in self.url + self.request_body

    @property
    def can_be_anonymous(self) -> bool:
        """Whether dropping headers leaves the request without any credential."""
        return bool(self.credential_headers) and not self.has_credential_outside_headers

    @property
    def fields(self) -> dict[str, Any]:
        return json_object(self.body)

    @property
    def line(self) -> str:
        return f"{self.method} {self.url}"

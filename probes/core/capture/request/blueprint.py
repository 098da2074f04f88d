"""What was found in a capture, for the user to review and for the script to be written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from probes.core.capture.formats.captured import Request, Response
from probes.core.capture.request.layout import Layout
from probes.core.capture.request.supplies import Supply


class Role(StrEnum):
    """What the script sends in one place of a request."""

    PROMPT = "prompt"
    HISTORY = "history"
    SECRET = "secret"
    VAR = "var"
    FIXED = "fixed"
    OMIT = "omit"
    TOKEN = "token"
    CONVERSATION = "conversation"
    CARRIED = "carried"
    RECEIPT = "receipt"
    CONVERSATION_UUID = "conversation-uuid"
    MESSAGE_UUID = "message-uuid"
    NOW = "now"

    @property
    def label(self) -> str:
        return _LABELS[self]


IN_CLEAR = (Role.VAR, Role.FIXED)
OF_A_CONVERSATION = (Role.CONVERSATION, Role.CONVERSATION_UUID, Role.CARRIED)
_LABELS = {
    Role.PROMPT: "The prompt",
    Role.HISTORY: "The history",
    Role.SECRET: "A secret",
    Role.VAR: "Harmless: a var",
    Role.FIXED: "Harmless: fixed text",
    Role.OMIT: "Left out",
    Role.TOKEN: "The earlier request's token",
    Role.CONVERSATION: "The earlier request's id",
    Role.CARRIED: "The previous answer's id",
    Role.RECEIPT: "The id that the prompt was answered with",
    Role.CONVERSATION_UUID: "A new UUID for each conversation",
    Role.MESSAGE_UUID: "A new UUID for each message",
    Role.NOW: "The present time",
}


@dataclass(frozen=True)
class Part:
    """One header, cookie, field or piece of a URL, and what the script does with it."""

    id: str  # such as "chat.header.authorization"
    step: str  # "token", "session", "chat" or "fetch"; a sign-in of several requests also has "token2" and "token3"
    label: str
    role: Role
    choices: tuple[Role, ...]  # holds the role too
    key: str = ""  # the name of its var or secret
    shown: str = ""  # blank unless the value is safe to show


@dataclass(frozen=True)
class Step:
    """One request that the script sends."""

    name: str
    method: str
    url: str  # safe to show
    purpose: str


@dataclass(frozen=True)
class Expiry:
    """A pasted secret that will stop working."""

    key: str
    at: datetime | None
    message: str


@dataclass(frozen=True)
class Filling:
    """Where the script gets one field's value."""

    role: Role
    key: str = ""  # in the vars, the secrets, the auth data or the session
    supply: Supply | None = None
    supplier: str = ""  # the step whose answer holds the value
    first: Any = None  # what a carried field holds on a conversation's first turn
    is_absent_at_first: bool = False
    renewal: Supply | None = None  # where each chat answer gives a newer value, which the session keeps


@dataclass(frozen=True)
class Call:
    """A step, with all that the script is written from."""

    name: str
    layout: Layout = field(repr=False)
    fillings: Mapping[str, Filling] = field(repr=False)  # by the field's path
    url_key: str
    url_segments: int  # how much of the path that var holds
    redirects: bool  # its captured answer was a redirect, as after a sign-in form


@dataclass(frozen=True)
class Wait:
    """How long the request that fetches the reply is repeated. These are the arguments of the reader's `fetched`."""

    ready: tuple[list[Any], ...] = ()
    not_yet: tuple[int, ...] = ()


@dataclass(frozen=True)
class Blueprint:
    steps: tuple[Step, ...]
    parts: tuple[Part, ...]
    expiries: tuple[Expiry, ...]
    notes: tuple[str, ...]
    vars: Mapping[str, str]
    secrets: Mapping[str, str] = field(repr=False)
    missing: tuple[str, ...]  # keys that held only a placeholder; each is blank in vars or secrets
    chat: Request
    candidates: tuple[str, ...]  # a line for each request that holds the prompt
    chosen: int  # an index into candidates
    calls: tuple[Call, ...] = field(default=(), repr=False)  # in order
    wait: Wait | None = None  # set if a later request fetches the reply
    response: Response | None = None  # the captured one that should hold the reply
    other_turn: tuple[str, Response] | None = field(default=None, repr=False)  # another captured prompt, answered

    def call(self, name: str) -> Call | None:
        return next((call for call in self.calls if call.name == name), None)

    @property
    def chat_call(self) -> Call:
        return self.calls[-2 if self.wait else -1]

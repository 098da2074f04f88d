"""What was found in a capture, for the user to review and for the script to be written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from probes.core.capture.captured import Request


class Role(StrEnum):
    """What the script sends in one place of a request."""

    PROMPT = "prompt"
    HISTORY = "history"
    SECRET = "secret"  # noqa: S105 - the name of a role
    VAR = "var"
    FIXED = "fixed"
    OMIT = "omit"
    TOKEN = "token"  # noqa: S105 - the name of a role
    CONVERSATION = "conversation"
    CARRIED = "carried"
    CONVERSATION_UUID = "conversation-uuid"
    MESSAGE_UUID = "message-uuid"
    NOW = "now"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Role.PROMPT: "The prompt",
    Role.HISTORY: "The history",
    Role.SECRET: "A secret",
    Role.VAR: "A var",
    Role.FIXED: "Fixed text",
    Role.OMIT: "Left out",
    Role.TOKEN: "The token from the earlier request",
    Role.CONVERSATION: "The conversation id from the earlier request",
    Role.CARRIED: "The id from the previous chat answer",
    Role.CONVERSATION_UUID: "A new UUID for each conversation",
    Role.MESSAGE_UUID: "A new UUID for each message",
    Role.NOW: "The present time",
}


@dataclass(frozen=True)
class Part:
    """One header, cookie, field or piece of a URL, and what the script does with it."""

    id: str  # such as "chat.header.authorization"
    step: str  # "token", "session" or "chat"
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

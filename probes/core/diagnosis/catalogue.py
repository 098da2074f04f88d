"""Every cause that ClippyOps can name. The texts are in `causes.toml`; the codes are public names."""

import tomllib
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

PLACES = ("clippyops", "config", "network", "identity", "ingress", "app", "model", "adapter")
_PLAIN_PLACES = {"clippyops": "ClippyOps", "config": "settings", "identity": "sign-in", "ingress": "gateway"}
PLACE_NAMES = {place: _PLAIN_PLACES.get(place, place) for place in PLACES}

SYMPTOMS = {
    "400": "400 Bad Request",
    "401": "401 Unauthorized",
    "403": "403 Forbidden",
    "404": "404 Not Found",
    "429": "429 Too Many Requests",
    "5xx": "5xx server errors",
    "blank": "A blank reply",
    "cut": "A reply that is cut off",
    "connect": "Cannot connect",
    "other": "Something else",
}


class Step(StrEnum):
    """The parts of a turn that can pass or fail apart from each other."""

    TOKEN = "token"  # the identity provider issues a token
    REQUEST = "request"  # the target is reached, and accepts the request
    REPLY = "reply"  # a whole reply arrives, and the script returns it


class Reach(StrEnum):
    """Which prompts a cause stops."""

    ONE_PROMPT = "one_prompt"
    EVERY_PROMPT = "every_prompt"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Cause:
    code: str
    hop: str
    summary: str
    fix: str
    symptoms: list[str] = field(default_factory=lambda: ["other"])
    setting: str = ""
    credentials: bool = False  # it closes the gate on exports while its incident is open
    warning: bool = False
    step: Step = Step.REPLY
    reach: Reach = Reach.UNKNOWN
    transient: bool = False  # waiting may be enough, as for a rate limit or an outage

    @property
    def belongs_to_one_prompt(self) -> bool:
        return self.reach is Reach.ONE_PROMPT

    @property
    def stops_every_prompt(self) -> bool:
        """Whether no prompt can get past it until somebody mends it, as with credentials, a quota or a route."""
        return self.reach is Reach.EVERY_PROMPT

    @property
    def is_our_own(self) -> bool:
        """Whether ClippyOps itself failed, which says nothing about the target."""
        return self.hop == "clippyops"

    @property
    def can_warn(self) -> bool:
        """A credentials test also warns of the faults for which a target would refuse its token."""
        return self.warning or (self.hop == "identity" and self.step is Step.REQUEST)

    @property
    def affects_health(self) -> bool:
        return not (self.belongs_to_one_prompt or self.is_our_own or self.warning)


def _cause(code: str, step: str = Step.REPLY, reach: str = Reach.UNKNOWN, **fields: Any) -> Cause:
    return Cause(code, step=Step(step), reach=Reach(reach), **fields)


_TEXTS = tomllib.loads(Path(__file__).with_name("causes.toml").read_text(encoding="utf-8"))
CAUSES = {code: _cause(code, **fields) for code, fields in _TEXTS.items()}

"""Every cause that ClippyOps can name. The texts are in `causes.toml`; the codes are public names."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from probes.core.targets.bundled import TARGETS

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
    also: list[str] = field(default_factory=list)  # other settings, or sections of them, that may mend it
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

    def may_be_mended_by(self, setting: str, *, is_address: bool) -> bool:
        """Whether a change of this setting, such as `vars.scope` or `adapter`, bears on the cause."""
        section = setting.partition(".")[0]
        if {setting, section} & {"adapter", self.setting, *self.also}:
            return True
        is_of_sign_in = setting in _SIGN_IN_SETTINGS
        if is_of_sign_in and not (self.credentials or self.hop in ("network", "identity")):
            return False
        if self.step is Step.TOKEN and setting in _NAMED_SETTINGS and not is_of_sign_in:
            return False
        if is_address:  # another server may have none of this one's faults
            return True
        if section == "connection":
            return self.hop in ("network", "ingress")
        if section == "secrets" and self.credentials:
            return True
        # What remains is what we send, which explains no outage and nothing that names a setting of its own.
        is_ours = not (self.transient or self.setting or self.hop in ("network", "ingress"))
        return is_ours and section in ("vars", "secrets")


def _cause(code: str, step: str = Step.REPLY, reach: str = Reach.UNKNOWN, **fields: Any) -> Cause:
    return Cause(code, step=Step(step), reach=Reach(reach), **fields)


_TEXTS = tomllib.loads(Path(__file__).with_name("causes.toml").read_text(encoding="utf-8"))
CAUSES = {code: _cause(code, **fields) for code, fields in _TEXTS.items()}
_NAMED_SETTINGS = {cause.setting for cause in CAUSES.values()}
_SIGN_IN_SETTINGS = {cause.setting for cause in CAUSES.values() if cause.hop == "identity"}


# The catalogue as docs/causes.md


_HEAD = """\
# Causes

<!-- Made by `make docs` from probes/core/diagnosis/causes.toml. -->

A failed probe gets one of these codes. They are public names, and stay as they are.
[Probe a chatbot](probe.md#how-a-cause-is-chosen) tells how one is chosen."""

_EFFECTS: dict[str, Callable[[Cause], bool]] = {
    "It belongs to one prompt, and opens no incident": lambda cause: cause.belongs_to_one_prompt,
    "No prompt gets past it until it is fixed": lambda cause: cause.stops_every_prompt,
    "Waiting may be enough": lambda cause: cause.transient,
    "It refuses exports while its incident is open": lambda cause: cause.credentials,
    "Its incident ends when a fresh token is issued": lambda cause: _ends_with(cause, Step.TOKEN),
    "Its incident ends when the target accepts a request": lambda cause: _ends_with(cause, Step.REQUEST),
    "Its incident ends when a whole reply arrives": lambda cause: _ends_with(cause, Step.REPLY),
}


def markdown() -> str:
    causes = CAUSES.values()
    by_symptom = [
        (title, ", ".join(f"`{cause.code}`" for cause in causes if symptom in cause.symptoms))
        for symptom, title in SYMPTOMS.items()
    ]
    parts = [_HEAD, "## By symptom", _table(("Symptom", "Causes"), by_symptom)]
    by_effect = [
        (effect, ", ".join(f"`{cause.code}`" for cause in causes if holds(cause))) for effect, holds in _EFFECTS.items()
    ]
    parts += ["## By effect", _table(("Effect", "Causes"), by_effect)]
    for place, name in PLACE_NAMES.items():
        failing_there = [cause for cause in causes if cause.hop == place and not cause.warning]
        parts += [f"## Where it failed: {name}", _table_of(failing_there)]
    parts += ["## Warnings", _table_of([cause for cause in causes if cause.warning])]
    for target in TARGETS.values():
        advice = [(f"`{code}`", text) for code, text in target.advice.items()]
        parts += [f"## Advice for the `{target.name}` adapter", _table(("Code", "Added to the fix"), advice)]
    return "\n\n".join(parts) + "\n"


def _ends_with(cause: Cause, step: Step) -> bool:
    return cause.affects_health and cause.step is step


def _table_of(causes: list[Cause]) -> str:
    rows = [(f"`{cause.code}`", cause.summary, cause.fix, cause.setting and f"`{cause.setting}`") for cause in causes]
    return _table(("Code", "Meaning", "Fix", "Setting"), rows)


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (titles, ["---"] * len(titles), *rows)]
    return "\n".join(lines).replace("<", "\\<")


if __name__ == "__main__":
    print(markdown(), end="")

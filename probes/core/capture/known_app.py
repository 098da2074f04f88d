"""An app that a bundled adapter speaks to, found at an address or in a capture, and what the user has said so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from probes.core.capture.formats.captured import Capture
from probes.core.capture.request import signs
from probes.core.config.settings import Connection
from probes.core.errors import Invalid
from probes.core.scripts.script import Key
from probes.core.targets import bundled
from probes.core.targets.site import Found
from probes.core.targets.target import API_KEY, KEY_HEADER


@dataclass(frozen=True)
class Question:
    key: Key
    choices: tuple[str, ...] = ()
    was_refused: bool = False  # the user has answered it, in vain

    @property
    def problem(self) -> str:
        if self.choices:
            return f"Choose one of {', '.join(self.choices)}."
        return "The app did not accept it." if self.was_refused else "The app needs it."


@dataclass(frozen=True)
class KnownApp:
    adapter: str  # blank while the address wants a key before it says what it is
    found: Found
    url: str = ""  # the address that was asked; blank for a capture
    given: Mapping[str, str] = field(default_factory=dict, repr=False)
    connection: Connection = field(default_factory=Connection)
    ca_file: str = ""  # that the capture names, on the user's machine

    @classmethod
    def in_capture(cls, capture: Capture) -> "KnownApp | None":
        if capture.client_cert_file:  # which no bundled script loads
            return None
        for target in bundled.in_order_of_asking():
            if target.from_capture and (found := target.from_capture(capture)):
                left_open = [name for name, value in found.secrets.items() if signs.is_placeholder(value)]
                secrets = {name: value for name, value in found.secrets.items() if name not in left_open}
                found = replace(found, secrets=secrets, needs=(*found.needs, *left_open))
                return cls(target.name, found, connection=capture.connection, ca_file=capture.ca_file)
        return None

    @property
    def keys(self) -> dict[str, Key]:
        return {key.name: key for key in bundled.KEYS.get(self.adapter, (API_KEY, KEY_HEADER))}

    @property
    def headline(self) -> str:
        if not self.adapter:
            return "This address wants a key before it says what it is."
        return f"The bundled adapter {self.adapter} speaks to this app, so no script has to be written."

    @property
    def values(self) -> dict[str, str]:
        """Vars and secrets alike."""
        only = {name: choices[0] for name, choices in self.found.choices.items() if len(choices) == 1}
        merged = {**self.found.vars, **self.found.secrets, **only, **self.given}
        return {name: value for name, value in merged.items() if value and name in self.keys}

    @property
    def vars(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if not self.keys[name].secret}

    @property
    def secret_names(self) -> list[str]:
        return [name for name in self.values if self.keys[name].secret]

    @property
    def questions(self) -> list[Question]:
        """An address that is asked again says whether an answer will do. A capture cannot."""
        unchosen = [
            Question(self.keys[name], choices, name in self.given)
            for name, choices in self.found.choices.items()
            if choices and self.values.get(name) not in choices
        ]
        needed = [name for name in self.found.needs if self.url or name not in self.given]
        return unchosen + [Question(self.keys[name], was_refused=name in self.given) for name in needed]

    def require_complete(self) -> None:
        if problems := {question.key.name: question.problem for question in self.questions}:
            raise Invalid(problems)
        if unknown := [name for name in self.given if name not in self.keys]:
            raise Invalid(f"{self.adapter} has no key {unknown[0][:60]}. Its keys are {', '.join(self.keys)}.")

    @property
    def script(self) -> str:
        return bundled.load(self.adapter).source

    @property
    def settings(self) -> dict[str, str | None]:
        """A key without a value is None, so that no older value of it goes to the new target."""
        return {key.setting: self.values.get(name) for name, key in self.keys.items()} | self.connection.settings

"""An adapter in the making: a capture, and what the user has said about it so far."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from probes.core.capture.certificates import Certificates
from probes.core.capture.code import adapter
from probes.core.capture.formats import registry
from probes.core.capture.formats.captured import Capture, Response
from probes.core.capture.reply import choices
from probes.core.capture.request import review, signs
from probes.core.capture.request.blueprint import Blueprint, Expiry, Role, Step
from probes.core.errors import Invalid
from probes.core.reader.place import Reply
from probes.core.text import excerpt
from probes.core.wire.redaction import Redactor

# Harmless, unlike what people type, and answered in a sentence
_SECOND_PROMPTS = ("In one sentence, what can you help me with?", "Please greet me in one sentence.")


@dataclass(frozen=True)
class Draft:
    capture: Capture
    prompt: str
    request: int | None = None  # which of the requests that hold the prompt; by default the likeliest
    roles: Mapping[str, Role] = field(default_factory=dict)  # corrected guesses, by the part's id
    filled: Mapping[str, str] = field(default_factory=dict, repr=False)  # the user's own values, by their keys
    certificates: Certificates = field(default_factory=Certificates)
    answer: Response | None = None  # to the request that was sent once
    second_answer: Response | None = None  # to `second_prompt`
    reply_field: str = ""  # the user's own pick

    def __post_init__(self) -> None:
        """The field that a scanner's config names is the user's pick, if the answer has it."""
        if self.answer and self.capture.reply_field and not self.reply_field:
            with suppress(Invalid):
                choices.picked(self.answer, self.prompt, self.capture.reply_field)
                object.__setattr__(self, "reply_field", self.capture.reply_field)

    @classmethod
    def from_text(cls, text: str, prompt: str) -> "Draft":
        """Keep only the requests that matter for `prompt`, which is what the user typed into the chat.

        A scanner's config brings a prompt of its own.
        """
        capture = registry.read(text)
        prompt = capture.prompt or prompt
        if not prompt.strip():
            raise Invalid({"prompt": "Say what you typed into the chat. That is how the request is found."})
        return cls(review.narrow(capture, prompt), prompt)

    @cached_property
    def blueprint(self) -> Blueprint:
        return review.blueprint(self.capture, self.prompt, self.roles, self.request, self.answer)

    @property
    def steps(self) -> list[Step]:
        """At the URLs that the user has mended."""
        steps = []
        for step, call in zip(self.blueprint.steps, self.blueprint.calls, strict=True):
            captured, mended = self.blueprint.vars.get(call.url_key, ""), self.filled.get(call.url_key)
            rest = step.url.removeprefix(captured) if captured and step.url.startswith(captured) else ""
            steps.append(replace(step, url=mended + rest) if mended else step)
        return steps

    @property
    def expiries(self) -> list[Expiry]:
        return [expiry for expiry in self.blueprint.expiries if not self.filled.get(expiry.key)]

    @property
    def notes(self) -> list[str]:
        notes = list(self.blueprint.notes)
        if self.answer and self.capture.reply_field and not self.reply_field:
            notes.append(f"The answer has no text at {self.capture.reply_field}, where the config expects the reply.")
        if through := self.capture.connection.proxy:
            notes.append(f"Probes will go through the proxy {through}, as the capture does. The platform will not.")
        return notes

    @property
    def response(self) -> Response | None:
        """The response to pick the reply from. A HAR can list a stream without its body."""
        captured = self.blueprint.response
        return self.answer or (captured if captured and captured.body else None)

    @cached_property
    def replies(self) -> choices.ReplyOptions:
        """Their texts are safe to show."""
        response = self._known_response()
        found = choices.options(response, self.prompt, self._second)
        redactor = Redactor(self.secrets)
        redactor.learn_headers((*self.blueprint.chat.headers, *response.headers))
        fields = tuple(replace(choice, text=redactor.response(choice.text)) for choice in found.fields)
        return replace(found, fields=fields, sample=redactor.scrub(found.sample))

    @property
    def shows_reply(self) -> bool:
        """Whether a reply can be picked without sending the request."""
        try:
            return bool(self.replies)
        except Invalid:
            return False

    @property
    def second_prompt(self) -> str:
        return next(prompt for prompt in _SECOND_PROMPTS if prompt.casefold() != self.prompt.strip().casefold())

    @property
    def is_a_guess(self) -> bool:
        """Whether the answer to a second prompt would tell more of where the reply is."""
        if self.reply_field or self.second_answer or not self.shows_reply:
            return False
        return not (self.replies.dialect_title or (self._second and self.replies.taken))

    @property
    def reply_path(self) -> str:
        """The field that the script reads. It is blank while the user has yet to pick one."""
        return self.reply_field.strip() or (self.replies.taken if self.shows_reply else "")

    def with_pick(self, path: str) -> "Draft":
        """To leave the field that was offered is no pick, so a later answer may still speak against it."""
        return self if path == self.reply_path else replace(self, reply_field=path)

    @property
    def other_ways(self) -> list["Draft"]:
        """If the UUID that starts a conversation is refused: without an id, or as captured if it may be no such id."""
        parts = [part for part in self.blueprint.parts if part.id not in self.roles]
        made_up = [part for part in parts if part.role is Role.CONVERSATION_UUID and Role.CARRIED in part.choices]
        ways = (
            {part.id: Role.CARRIED for part in made_up},
            {part.id: Role.SECRET for part in made_up if not signs.names_a_conversation(part.label)},
        )
        return [replace(self, roles={**self.roles, **roles}) for roles in ways if roles]

    @property
    def vars(self) -> dict[str, str]:
        return self._with_filled(self.blueprint.vars) | self.certificates.vars

    @property
    def secrets(self) -> dict[str, str]:
        return self._with_filled(self.blueprint.secrets) | self.certificates.secrets

    @property
    def settings(self) -> dict[str, str | None]:
        """A key that the capture left open is None, so that no older value of it goes to the new target."""
        found = {f"vars.{name}": value for name, value in self.vars.items()}
        found |= {f"secrets.{name}": value for name, value in self.secrets.items()}
        return {setting: value or None for setting, value in found.items()} | self.capture.connection.settings

    @property
    def missing(self) -> list[str]:
        return [name for name in self.blueprint.missing if not self.filled.get(name)]

    @property
    def script(self) -> str:
        if not (self.reply_field.strip() or self.replies.taken):
            raise Invalid(self.why_to_pick)
        path = self.reply_field.strip() or ("" if self.replies.dialect_title else self.replies.taken)
        return self._written(choices.picked(self._known_response(), self.prompt, path))

    @property
    def why_to_pick(self) -> str:
        fields = ", ".join(excerpt(each.path, 80) for each in self.replies.fields)
        if not self.second_answer:
            return f"One answer does not show which field is the reply. Send a second prompt, or pick one of: {fields}."
        return (
            "Two answers do not show which field is the reply, and this may be only a receipt. If a later "
            f"request fetches the reply, use a HAR that includes it. If the reply is here, pick its field: {fields}."
        )

    @property
    def sending_script(self) -> str:
        """The script whose output is the whole response, for sending the request once."""
        return self._written(None)

    @property
    def _second(self) -> choices.Answered | None:
        if self.second_answer:
            return choices.Answered(self.second_prompt, self.second_answer)
        other = self.blueprint.other_turn
        return choices.Answered(*other) if other else None

    def _known_response(self) -> Response:
        if not self.response:
            raise Invalid("The capture holds no response. Send the request once, to find where the reply is.")
        return self.response

    def _with_filled(self, found: Mapping[str, str]) -> dict[str, str]:
        return {name: self.filled.get(name) or value for name, value in found.items()}

    def _written(self, reply: Reply | None) -> str:
        return adapter.script(
            self.blueprint,
            reply,
            client_certificate=bool(self.certificates.client_cert),
            private_ca=bool(self.certificates.ca_bundle),
        )

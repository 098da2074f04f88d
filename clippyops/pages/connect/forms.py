"""The two steps' forms: the capture, then the corrections to it and the names to save under."""

import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.http import HttpRequest

from clippyops.pages.connect import sealed_capture
from clippyops.pages.environments import applications
from clippyops.pages.parts.forms import ExactText, Form, secret_input, text_input
from probes.core.capture import masking
from probes.core.capture.certificates import Certificates, read_certificates
from probes.core.capture.draft import Draft
from probes.core.capture.request.blueprint import Part, Role, Step
from probes.core.config import configfile, limits
from probes.core.errors import Invalid
from probes.environments.models import Tier

# The first step's form: the capture, and what was typed into the chat.


_PEM_FILES = ("client_cert", "client_key", "ca_bundle")
_TOO_LARGE = f"A capture may have {limits.CAPTURE_BYTES // limits.MB} MB at most."
_MOST_GIVEN_BACK = 2 * limits.MB
_NOT_GIVEN_BACK = f"The paste had over {_MOST_GIVEN_BACK // limits.MB} MB, so it was not kept. Paste it again."
_EXAMPLE = """curl 'https://chat.example.com/api/messages' \\
  -H 'authorization: Bearer …' \\
  --data-raw '{"message":"What are your opening hours?"}'"""


class PasteForm(Form):
    text = ExactText(
        label="The request",
        help_text="A curl or PowerShell command, or a raw HTTP request from Burp.",
        widget=forms.Textarea({"rows": 8, "spellcheck": "false", "class": "code", "placeholder": _EXAMPLE}),
    )
    file = forms.FileField(
        label="Or a file",
        required=False,
        allow_empty_file=True,
        help_text=f"A HAR also shows the sign-in and the reply. {_TOO_LARGE}",
        widget=forms.FileInput({"data-most-bytes": limits.CAPTURE_BYTES, "data-too-large": _TOO_LARGE}),
    )
    prompt = ExactText(
        label="What did you type into the chat?",
        required=True,
        max_length=limits.PROMPT_CHARACTERS,
        help_text="ClippyOps looks for this text to see where the prompt goes.",
        widget=forms.Textarea({"rows": 1, "class": "one-line", "placeholder": "What are your opening hours?"}),
    )
    hidden_secrets = forms.CharField(required=False, widget=forms.HiddenInput)

    def capture(self, request: HttpRequest) -> str:
        file, text = self.cleaned_data["file"], self._pasted(request)
        if (file is not None) == bool(text.strip()):
            raise Invalid("Either paste a request or choose a file.")
        if file is not None:
            return configfile.decode(file.read(limits.CAPTURE_BYTES + 1), limits.CAPTURE_BYTES)
        if masking.has_marks(text):
            raise Invalid({"text": "It holds a mark such as [secret-1] from another page. Paste the request again."})
        return text

    def hide_secrets(self, request: HttpRequest) -> None:
        """Before a refused form is shown again. Each secret becomes a mark, which stands for it on the next try."""
        try:
            pasted = self._pasted(request)
        except Invalid:
            pasted = self.data.get("text", "")
        if len(pasted) > _MOST_GIVEN_BACK:
            pasted = ""
            self["text"].help_text = _NOT_GIVEN_BACK
        text, secrets = masking.hide(pasted)
        sealed = sealed_capture.seal(request, secrets) if secrets else ""
        self.data = {"prompt": self.data.get("prompt", ""), "text": text, "hidden_secrets": sealed}
        if secrets:
            self["text"].help_text = "Its secrets are hidden as marks such as [secret-1], which you can leave."
        if self.files:
            self["file"].help_text = "The file was not kept. Choose it again."

    def _pasted(self, request: HttpRequest) -> str:
        text, sealed = self.fields["text"].to_python(self.data.get("text")) or "", self.data.get("hidden_secrets")
        return masking.restore(text, sealed_capture.unseal(request, sealed)) if sealed else text


# The second step's form: corrections to what was found, the reply's field, and the names to save under.


@dataclass(frozen=True)
class RequestRows:
    """One request's parts, each with the field that corrects it."""

    step: Step
    filled_in: list[tuple[Part, forms.BoundField]] = field(default_factory=list)
    as_captured_or_left_out: list[tuple[Part, forms.BoundField]] = field(default_factory=list)


class ReviewForm(Form):
    """Its fields are those of the draft that the page was made from."""

    client_cert = forms.FileField(label="Client certificate", required=False)
    client_key = forms.FileField(
        label="Its private key", required=False, help_text="Not needed if the certificate's file holds it."
    )
    ca_bundle = forms.FileField(label="Private CA", required=False)
    reply_field = ExactText()
    name = forms.CharField(label="Adapter", required=False, widget=text_input("support-bot"))
    slug = forms.CharField(label="Environment", required=False, widget=text_input("The adapter's name"))
    tier = forms.ChoiceField(
        choices=[("", "Default"), *Tier.choices], required=False, help_text="A new environment's default is dev."
    )
    application = applications.name_field(
        "It groups one chatbot's environments. An environment that exists stays in its own.", "The adapter's name"
    )
    confirmed = forms.BooleanField(required=False)

    def __init__(self, draft: Draft, *posted: Any, **options: Any) -> None:
        super().__init__(*posted, **options)
        self.draft, blueprint = draft, draft.blueprint
        self.initial.setdefault("name", _name_from(blueprint.chat.url))
        if len(blueprint.candidates) > 1:
            self.fields["request"] = forms.TypedChoiceField(
                label="Several requests hold your prompt. Which one sends it to the chatbot?",
                choices=list(enumerate(blueprint.candidates)),
                coerce=int,
                initial=blueprint.chosen,
            )
        for part in blueprint.parts:
            choices = [(role.value, role.label) for role in part.choices]
            self.fields[_role_field(part)] = forms.ChoiceField(
                label=part.label, choices=choices, initial=part.role.value, required=False
            )
        for key in blueprint.missing:
            placeholder = "Kept" if draft.filled.get(key) else ""
            widget = secret_input(placeholder=placeholder) if key in blueprint.secrets else text_input(placeholder)
            self.fields[f"value.{key}"] = ExactText(
                label=key, widget=widget, help_text="The capture has only a placeholder for this."
            )

    @property
    def requests(self) -> list[RequestRows]:
        found = {step.name: RequestRows(step) for step in self.draft.blueprint.steps}
        for part in self.draft.blueprint.parts:
            rows = found[part.step]
            group = rows.as_captured_or_left_out if part.role in (Role.FIXED, Role.OMIT) else rows.filled_in
            group.append((part, self[_role_field(part)]))
        return list(found.values())

    @property
    def open_values(self) -> list[forms.BoundField]:
        return [self[f"value.{key}"] for key in self.draft.blueprint.missing]

    @property
    def names(self) -> dict[str, str]:
        return {name: self.data.get(name, "") for name in ("name", "slug", "tier", "application")}

    @property
    def concerns_certificates(self) -> bool:
        capture = self.draft.capture
        is_refused = any(name in self.errors for name in _PEM_FILES)
        return bool(self.draft.certificates or capture.client_cert_file or capture.ca_file or is_refused)

    def corrected(self) -> Draft:
        """Return the draft with this form's answers. Another request has other parts, and another response."""
        draft, data = self.draft, self.cleaned_data
        blueprint = draft.blueprint
        if data.get("request", blueprint.chosen) != blueprint.chosen:
            return replace(draft, request=data["request"], roles={}, answer=None, reply_field="")
        chosen = {part: data[_role_field(part)] for part in blueprint.parts}
        roles = {part.id: Role(role) for part, role in chosen.items() if role and role != part.role}
        filled = {key: data[f"value.{key}"] for key in blueprint.missing if data[f"value.{key}"]}
        return replace(
            draft,
            roles={**draft.roles, **roles},
            filled={**draft.filled, **filled},
            certificates=self._certificates(),
            reply_field=data["reply_field"],
        )

    def _certificates(self) -> Certificates:
        held = self.draft.certificates
        cert, key, authority = (self._text_of(name) for name in _PEM_FILES)
        if not (cert or key):
            cert, key = held.client_cert, held.client_key
        return read_certificates(cert, key, authority or held.ca_bundle)

    def _text_of(self, name: str) -> str:
        if not (file := self.cleaned_data[name]):
            return ""
        try:
            return configfile.decode(file.read(limits.VALUE_BYTES + 1), limits.VALUE_BYTES)
        except Invalid as error:
            raise Invalid({name: f"{error} It must be a PEM file."}) from None


def _role_field(part: Part) -> str:
    return f"role.{part.id}"


def _name_from(url: str) -> str:
    """Suggest the host's first telling label, such as `support` for api.support.example.com."""
    labels = (urlsplit(url).hostname or "").split(".")
    telling = [label for label in labels[:-1] if label not in ("www", "api") and not label.isdecimal()]
    return re.sub(r"[^a-z0-9-]", "", telling[0])[:40].strip("-") if telling else "chatbot"

"""The two steps' forms: the address or the capture, then what is still open and the name to save under."""

import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from django import forms

from clippyops.pages.environments import applications
from clippyops.pages.parts.forms import ExactText, Form, WriteOnlyArea, secret_input, text_input
from probes.core.capture.certificates import Certificates, read_certificates
from probes.core.capture.draft import Draft
from probes.core.capture.known_app import KnownApp
from probes.core.capture.request.blueprint import Part, Role, Step
from probes.core.config import configfile, limits, values
from probes.core.errors import Invalid, Refused
from probes.environments.models import Tier
from probes.runs.probes.new_chatbot import WouldReplace

_PEM_FILES = ("client_cert", "client_key", "ca_bundle")
_TOO_LARGE = f"A capture may have {limits.CAPTURE_BYTES // limits.MB} MB at most."
_EXAMPLE = """https://chat.example.com

or

curl 'https://chat.example.com/api/messages' --data-raw '{"message":"What are your opening hours?"}'"""


class PasteForm(Form):
    """A capture holds secrets, so a refused one is never sent back. The page's script keeps it."""

    text = ExactText(
        label="Its address, or a captured request",
        help_text="A request is a curl or PowerShell command, or raw HTTP.",
        widget=WriteOnlyArea({"rows": 7, "spellcheck": "false", "class": "code", "placeholder": _EXAMPLE}),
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
        max_length=limits.PROMPT_CHARACTERS,
        help_text="Only for a captured request: it shows where the request holds the prompt.",
        widget=forms.Textarea({"rows": 1, "class": "one-line", "placeholder": "What are your opening hours?"}),
    )
    ca_bundle = forms.FileField(label="Private CA", required=False, help_text="A PEM file.")
    own_script = forms.BooleanField(required=False)

    @property
    def pasted(self) -> str:
        file, text = self.cleaned_data["file"], str(self.cleaned_data["text"])
        if (file is not None) == bool(text.strip()):
            raise Invalid("Either paste an address or a request, or choose a file.")
        return text if file is None else configfile.decode(file.read(limits.CAPTURE_BYTES + 1), limits.CAPTURE_BYTES)

    @property
    def private_ca(self) -> str:
        return _pem_text(self, "ca_bundle")

    @property
    def needs_more(self) -> bool:
        return bool(self.data.get("own_script") or "ca_bundle" in self.files or "tls_untrusted" in str(self.refusal))


class NameForm(Form):
    """One name serves for the adapter, the environment and the application, unless the user says otherwise."""

    name = forms.CharField(required=False, widget=text_input("support-bot"))
    slug = forms.CharField(label="Environment", required=False, widget=text_input("The same name"))
    tier = forms.ChoiceField(
        choices=[("", "Default"), *Tier.choices], required=False, help_text="A new environment's default is dev."
    )
    application = applications.name_field(
        "It groups one chatbot's environments. An environment that exists stays in its own.", "The same name"
    )
    confirmed = forms.BooleanField(required=False)

    @property
    def names(self) -> dict[str, str]:
        return {name: self.data[name] for name in ("name", "slug", "tier", "application") if name in self.data}

    @property
    def has_placement(self) -> bool:
        return any(self[name].value() for name in ("slug", "tier", "application"))

    @property
    def would_replace(self) -> bool:
        return isinstance(self.refusal, WouldReplace)

    def refuse(self, refusal: Refused) -> None:
        if isinstance(refusal, Invalid) and "slug" in refusal.fields and not self.data.get("slug"):
            refusal = Invalid({"name": refusal.fields["slug"]})
        super().refuse(refusal)


class KnownAppForm(NameForm):
    """A choice that has been made keeps its field, so that it can be changed."""

    def __init__(self, app: KnownApp, *posted: Any, **options: Any) -> None:
        super().__init__(*posted, **options)
        self.app = app
        self.initial.setdefault("name", _name_from(app.url or app.vars.get("endpoint", ""), app.adapter))
        self._asked = [name for name, choices in app.found.choices.items() if len(choices) > 1]
        self._asked += [it.key.name for it in app.questions if it.key.name not in self._asked]
        if not app.adapter:
            self._asked.append("key_header")
        for name in self._asked:
            key, choices = app.keys[name], app.found.choices.get(name)
            typed = secret_input() if key.secret else text_input(key.default or key.example)
            self.fields[f"value.{name}"] = ExactText(
                label=name,
                help_text=key.help,
                initial=app.vars.get(name),
                widget=forms.Select(choices=[(it, it) for it in choices]) if choices else typed,
            )

    @property
    def answers(self) -> list[forms.BoundField]:
        return [self[f"value.{name}"] for name in self._asked]

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name in self._asked if (value := self.cleaned_data[f"value.{name}"])}

    @property
    def settled(self) -> dict[str, str]:
        return {name: value for name, value in self.app.vars.items() if name not in self._asked}

    @property
    def settled_secrets(self) -> list[str]:
        return [name for name in self.app.secret_names if name not in self._asked]


@dataclass(frozen=True)
class RequestRows:
    """One request's parts, each with the field that corrects it."""

    step: Step
    filled_in: list[tuple[Part, forms.BoundField]] = field(default_factory=list)
    as_captured_or_left_out: list[tuple[Part, forms.BoundField]] = field(default_factory=list)


class ReviewForm(NameForm):
    """Its fields are those of the draft that the page was made from."""

    client_cert = forms.FileField(label="Client certificate", required=False)
    client_key = forms.FileField(
        label="Its private key", required=False, help_text="Not needed if the certificate's file holds it."
    )
    ca_bundle = forms.FileField(label="Private CA", required=False)
    reply_field = ExactText()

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
        for key in self._mendable:
            widget = secret_input(placeholder="Kept") if key in blueprint.secrets else text_input()
            self.fields[f"value.{key}"] = ExactText(label=key, widget=widget, initial=draft.vars.get(key))

    @property
    def requests(self) -> list[RequestRows]:
        found = {step.name: RequestRows(step) for step in self.draft.steps}
        for part in self.draft.blueprint.parts:
            rows = found[part.step]
            group = rows.as_captured_or_left_out if part.role in (Role.FIXED, Role.OMIT) else rows.filled_in
            group.append((part, self[_role_field(part)]))
        return list(found.values())

    @property
    def open_values(self) -> list[forms.BoundField]:
        return [self[f"value.{key}"] for key in self.draft.blueprint.missing]

    @property
    def urls_and_keys(self) -> list[forms.BoundField]:
        return [self[f"value.{key}"] for key in self._mendable]

    @property
    def _mendable(self) -> list[str]:
        blueprint = self.draft.blueprint
        keys = [*(call.url_key for call in blueprint.calls), *blueprint.secrets]
        return [key for key in dict.fromkeys(keys) if key not in blueprint.missing]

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
            return replace(
                draft, request=data["request"], roles={}, filled={}, answer=None, second_answer=None, reply_field=""
            )
        chosen = {part: data[_role_field(part)] for part in blueprint.parts}
        roles = {part.id: Role(role) for part, role in chosen.items() if role and role != part.role}
        return replace(
            draft.with_pick(data["reply_field"]),
            roles={**draft.roles, **roles},
            filled={**draft.filled, **self._filled()},
            certificates=self._certificates(),
        )

    def _filled(self) -> dict[str, str]:
        draft = self.draft
        typed = {key: self.cleaned_data[f"value.{key}"] for key in (*draft.blueprint.missing, *self._mendable)}
        changed = {key: value for key, value in typed.items() if value and value != draft.vars.get(key)}
        for key in changed.keys() & {call.url_key for call in draft.blueprint.calls}:
            try:
                changed[key] = values.clean_url(changed[key], "https?|wss?")
            except Invalid as error:
                raise Invalid({f"value.{key}": str(error)}) from None
        return changed

    def _certificates(self) -> Certificates:
        held = self.draft.certificates
        cert, key, authority = (_pem_text(self, name) for name in _PEM_FILES)
        if not (cert or key):
            cert, key = held.client_cert, held.client_key
        return read_certificates(cert, key, authority or held.ca_bundle)


def _pem_text(form: Form, name: str) -> str:
    if not (file := form.cleaned_data[name]):
        return ""
    try:
        return configfile.decode(file.read(limits.VALUE_BYTES + 1), limits.VALUE_BYTES)
    except Invalid as error:
        raise Invalid({name: f"{error} It must be a PEM file."}) from None


def _role_field(part: Part) -> str:
    return f"role.{part.id}"


def _name_from(url: str, otherwise: str = "") -> str:
    """Suggest the host's first telling label, such as `support` for api.support.example.com."""
    labels = (urlsplit(url).hostname or "").split(".")
    telling = [label for label in labels[:-1] if label not in ("www", "api") and not label.isdecimal()]
    return re.sub(r"[^a-z0-9-]", "", telling[0])[:40].strip("-") if telling else otherwise or "chatbot"

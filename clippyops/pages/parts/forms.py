"""Form fields that several pages need."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.validators import ProhibitNullCharactersValidator
from django.db import OperationalError

from clippyops.api import refusals
from probes.core.errors import Conflict, Invalid, Refused
from probes.environments.changes import DestinationChanged


class Form(forms.Form):
    """`http_status` is what the page that shows it answers with."""

    refusal: Refused | None = None

    @property
    def http_status(self) -> int:
        return refusals.status_of(self.refusal) if self.refusal else 400 if self.errors else 200

    @property
    def confirmable(self) -> bool:
        """Whether it was refused only for sending stored secrets somewhere new."""
        return isinstance(self.refusal, DestinationChanged)

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Around a service call. A full disk can still be read, so that too keeps what was typed."""
        try:
            yield
        except Refused as refusal:
            self.refuse(refusal)
        except OperationalError as error:
            self.refuse(refusals.unavailable(error))

    def require_valid(self) -> None:
        """For a request that has no page to show the form on."""
        if not self.is_valid():
            raise Invalid({name: str(problems[0]) for name, problems in self.errors.items()})

    def refuse(self, refusal: Refused) -> None:
        """Show a service's refusal, at its fields where it names any."""
        fields = refusal.fields if isinstance(refusal, Invalid) else {}
        for name, problem in fields.items():
            self.add_error(*((name, problem) if name in self.fields else (None, f"{name}: {problem}")))
        if not fields:
            self.add_error(None, str(refusal))
        self.refusal = refusal


class EditForm(Form):
    """For stored values that have no revision, which `initial` holds. Each field also sends what the page showed."""

    def __init__(self, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        for field in self.fields.values():
            field.show_hidden_initial = True

    def edits(self) -> dict[str, Any]:
        """Return only what was edited, so that a stale tab puts nothing back. Refuse an edit that was overtaken."""
        edits = {name: self.cleaned_data[name] for name in self.changed_data}
        overtaken = [
            field
            for field in self
            if edits.get(field.name, field.initial) != field.initial
            and field.html_initial_name in self.data
            and field.field.has_changed(field.initial, self.data[field.html_initial_name])
        ]
        if not overtaken:
            return edits
        stored = {name: "" if value is None else value for name, value in self.initial.items()}
        self.data = stored | {self[name].html_initial_name: value for name, value in stored.items()} | edits
        now = "; ".join(f"“{field.label}” is now {field.initial or 'empty'}" for field in overtaken)
        raise Conflict(
            f"Nothing was saved, since this was changed in the meantime: {now}. Send it again to replace that."
        )


class PageForm(Form):
    before = forms.IntegerField(required=False, min_value=1, max_value=2**62)

    @property
    def cursor(self) -> int | None:
        """The id that the page starts before."""
        return self.cleaned_data["before"] if self.is_valid() else None


class ExactText(forms.CharField):
    """Text as it was typed: not trimmed, and without the CR that browsers add to each line."""

    def __init__(self, **options: Any) -> None:
        defaults: dict[str, Any] = {"required": False, "strip": False}
        super().__init__(**defaults | options)
        self.validators = [
            validator for validator in self.validators if not isinstance(validator, ProhibitNullCharactersValidator)
        ]

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class WriteOnlyArea(forms.Textarea):
    """For secrets that span lines. Like a password input, it never renders its value."""

    def format_value(self, value: Any) -> None:
        return None


def secret_input(*, lines: bool = False, placeholder: str = "") -> forms.Widget:
    attrs = {"autocomplete": "new-password", "spellcheck": "false", "data-secret": "", "placeholder": placeholder}
    return WriteOnlyArea(attrs | {"rows": 1, "class": "masked"}) if lines else forms.PasswordInput(attrs)


def text_area(rows: int, placeholder: str = "") -> forms.Widget:
    return forms.Textarea({"rows": rows, "spellcheck": "false", "placeholder": placeholder})


def text_input(placeholder: str = "") -> forms.Widget:
    return forms.TextInput({"spellcheck": "false", "autocomplete": "off", "placeholder": placeholder})

"""The date beside each secret in the Settings form."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest

from clippyops.pages.parts.frame import actor_of
from probes.core.errors import Invalid
from probes.environments import changes
from probes.environments.models import Environment, Secret

PREFIX = "expires."
SHOWN = "initial-"  # before the name of the hidden field that holds the date which the page showed


class DateField(forms.DateField):
    """A date makes no revision, so only the hidden field keeps a stale tab from putting an old one back."""

    def __init__(self, initial: date | None = None) -> None:
        super().__init__(
            label="Expires on",
            required=False,
            initial=initial and initial.isoformat(),
            show_hidden_initial=True,
            input_formats=["%Y-%m-%d"],
            error_messages={"invalid": "Write the date as year-month-day, such as 2030-01-31."},
            widget=forms.DateInput({"type": "date"}),
        )

    def validate(self, value: date | None) -> None:
        try:
            changes.check_expiry(value)
        except Invalid as error:
            raise forms.ValidationError(error.fields["expires_on"]) from None


def edited(data: Mapping[str, Any]) -> list[str]:
    """Return the names of the date fields that no longer hold what the page showed."""
    return [name for name in data if name.startswith(PREFIX) and data[name] != data.get(SHOWN + name, "")]


def save(request: HttpRequest, environment: Environment) -> bool:
    """Note the edited dates on the secrets as they have just been saved. Return whether any changed."""
    is_changed = False
    for field in edited(request.POST):
        setting = field.removeprefix(PREFIX)
        name = Secret.name_of(setting)
        if name not in environment.revision.stored_secrets:
            continue
        try:
            day = DateField().clean(request.POST[field])
        except forms.ValidationError as error:
            raise Invalid({field: error.messages[0]}) from None
        if changes.note_expiry(actor_of(request), environment, name, day):
            is_changed = True
            messages.success(
                request, f"Noted that {setting} expires on {day}." if day else f"Cleared {setting}'s date."
            )
    return is_changed

"""The forms that add and change a destination."""

from typing import Any

from django import forms

from clippyops.pages.parts.forms import Form, secret_input, text_input
from probes.environments.applications import in_use
from probes.environments.models import Application


class DestinationForm(Form):
    url = forms.CharField(label="URL", required=False, widget=secret_input())
    applications = forms.ModelMultipleChoiceField(in_use(), required=False, widget=forms.CheckboxSelectMultiple)

    @property
    def has_choice(self) -> bool:
        """A team with one application has nothing to choose, unless an earlier choice is there to undo."""
        return bool(self.initial.get("applications")) or in_use().count() > 1

    @property
    def chosen(self) -> list[Application] | None:
        return list(self.cleaned_data["applications"]) or None


class AddForm(DestinationForm):
    name = forms.CharField(widget=text_input("team-chat"))

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["url"].required = True
        self.fields["url"].help_text = "It is stored encrypted, and never shown again."

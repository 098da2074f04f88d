"""Naming an application in a form, moving an environment to another, and renaming one."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.views.decorators.http import require_http_methods

from clippyops.pages.parts.forms import EditForm, Form, text_input
from clippyops.pages.parts.frame import actor_of, page
from probes.core.errors import Conflict
from probes.environments import applications, lookup


class _Suggesting(forms.TextInput):
    """Takes any name, and offers those in use."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        options = format_html_join("", '<option value="{}">', applications.in_use().values_list("name"))
        field = super().render(name, value, (attrs or {}) | {"list": "applications"}, renderer)
        return format_html('{}<datalist id="applications">{}</datalist>', field, options)


def name_field(help_text: str, placeholder: str = "") -> forms.CharField:
    widget = _Suggesting({"autocomplete": "off", "placeholder": placeholder})
    return forms.CharField(label="Application", required=False, help_text=help_text, widget=widget)


class _NamedChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def to_python(self, value: Any) -> Any:
        if not (value or "").strip():
            return None
        found = applications.named(value)
        if not (found and found.environments.exists()):
            raise forms.ValidationError("There is no application of this name. It may have been renamed.")
        return found


def add_filter(form: forms.Form) -> None:
    """Put a choice of application first in a list's filters, unless the team has only one."""
    if form.data.get("application") or applications.in_use().count() > 1:
        choice = _NamedChoice(applications.in_use(), to_field_name="name", required=False, empty_label="any")
        form.fields = {"application": choice, **form.fields}


class MoveForm(Form):
    application = name_field("Choose one, or type a new name to make it.")


class RenameForm(EditForm):
    name = forms.CharField(label="New name", required=False, widget=text_input())


@require_http_methods(["GET", "HEAD", "POST"])
def change(request: HttpRequest, slug: str) -> HttpResponse:
    environment, actor = lookup.environment(slug), actor_of(request)
    application = environment.application
    renaming = "renamed" in request.POST
    move_form = MoveForm(request.POST if request.method == "POST" and not renaming else None)
    rename_form = RenameForm(request.POST if renaming else None, initial={"name": application.name})
    if move_form.is_valid():
        with move_form.showing_refusals():
            applications.move(actor, environment, move_form.cleaned_data["application"])
            messages.success(request, f"{environment.slug} is in the application {environment.application}.")
            return redirect("environment", environment.slug)
    if rename_form.is_valid():
        with rename_form.showing_refusals():
            if request.POST["renamed"] != str(application.pk):
                raise Conflict(f"{environment.slug} has moved to {application} since you looked. Nothing was renamed.")
            applications.rename(actor, application, rename_form.edits().get("name", application.name))
            messages.success(request, f"The application is called {application}.")
            return redirect("overview")
    values = {"environment": environment, "move_form": move_form, "rename_form": rename_form}
    return page(request, "environments/application", values, max(move_form.http_status, rename_form.http_status))

"""The part of an environment's page that is for scanners."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from clippyops.pages.parts.forms import Form
from clippyops.pages.parts.frame import actor_of
from probes.environments import changes
from probes.environments.models import Environment, SystemMessages
from probes.scans.endpoint import holds, ready_made

_SYSTEM_MESSAGES_ARE: dict[str, str] = {SystemMessages.DROP: "dropped", SystemMessages.PREPEND: "prepended"}


class ScannerForm(Form):
    rate_limit = forms.IntegerField(
        label="Rate limit",
        required=False,
        min_value=1,
        max_value=changes.HIGHEST_RATE_LIMIT,
        help_text="Requests a minute, from all scanners together. Leave it empty for no limit.",
        widget=forms.NumberInput({"placeholder": "No limit"}),
    )
    system_messages = forms.ChoiceField(
        label="When a scanner sends a system message",
        choices=SystemMessages.choices,
        help_text="An adapter cannot deliver one.",
    )


def form_for(request: HttpRequest, environment: Environment) -> ScannerForm:
    initial = {"rate_limit": environment.rate_limit, "system_messages": environment.system_messages}
    return ScannerForm(request.POST if "scanner_options" in request.POST else None, initial=initial)


def save(request: HttpRequest, environment: Environment, form: ScannerForm) -> bool:
    if form.is_valid():
        with form.showing_refusals():
            changes.set_scanner_options(actor_of(request), environment, **form.cleaned_data)
            messages.success(request, f"The scanner options of {environment.slug} are saved.")
            return True
    return False


def _options(environment: Environment) -> str:
    limit = environment.rate_limit
    rate = f"{limit} request{pluralize(limit)} a minute" if limit else "No rate limit"
    return f"{rate}; system messages are {_SYSTEM_MESSAGES_ARE.get(environment.system_messages, 'refused')}"


def values(request: HttpRequest, environment: Environment, form: ScannerForm) -> dict[str, Any]:
    base_url = request.build_absolute_uri("/api/v1/scanners")
    return {
        "scanner_form": form,
        "scanner_options": _options(environment),
        "scanner_url": base_url,
        "scanner_settings": ready_made.for_scanners(environment, base_url),
        "hold": holds.on_every_prompt(environment),
    }

"""The part of an environment's page that is for scanners."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from clippyops.accounts import tokens
from clippyops.pages.parts.forms import EditForm
from clippyops.pages.parts.frame import actor_of, user_of
from probes.audit.actors import Right
from probes.environments import changes
from probes.environments.models import Environment, SystemMessages
from probes.scans.endpoint import holds, ready_made

_TOKEN_DAYS = 30
_SYSTEM_MESSAGES_ARE: dict[str, str] = {SystemMessages.DROP: "dropped", SystemMessages.PREPEND: "prepended"}


class ScannerForm(EditForm):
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
            changes.set_scanner_options(actor_of(request), environment, **form.edits())
            messages.success(request, f"For scanners of {environment.slug}: {_options(environment)}.")
            return True
    return False


def make_token(request: HttpRequest, environment: Environment) -> str:
    """Return a token that can scan this environment and do nothing else."""
    actor, right = actor_of(request), Right.to_work_on(environment.tier)
    actor.require(right, environment.slug)
    environment.refuse_if_archived()
    role, _ = right.value
    name = f"Scanning {environment.slug}"
    return tokens.create(
        actor, user_of(request), name, _TOKEN_DAYS, role, secrets_too=False, environments=[environment], scan_only=True
    )


def _rate(environment: Environment) -> str:
    limit = environment.rate_limit
    return f"{limit} request{pluralize(limit)} a minute" if limit else "no rate limit"


def _options(environment: Environment) -> str:
    return (
        f"{_rate(environment)}; system messages are {_SYSTEM_MESSAGES_ARE.get(environment.system_messages, 'refused')}"
    )


def values(request: HttpRequest, environment: Environment, form: ScannerForm) -> dict[str, Any]:
    base_url = request.build_absolute_uri("/api/v1/scanners")
    return {
        "scanner_form": form,
        "scanner_rate": _rate(environment),
        "scanner_token_days": _TOKEN_DAYS,
        "scanner_trial": ready_made.trial(environment, base_url),
        "scanner_url": base_url,
        "scanner_settings": ready_made.for_scanners(environment, base_url),
        "hold": holds.on_every_prompt(environment),
    }

"""An environment's Settings tab and the small actions on it, and making a new environment."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from clippyops.accounts import users
from clippyops.pages.environments import applications, scanners, settings_form
from clippyops.pages.environments.revisions import announce, base_of
from clippyops.pages.environments.settings_form import EnvironmentForm, Folds, version_field
from clippyops.pages.environments.typed_secrets import TypedSecrets
from clippyops.pages.parts.forms import Form, text_input
from clippyops.pages.parts.frame import active_of, actor_of, page, submitted, user_of
from probes.adapters import versions
from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid
from probes.core.targets import bundled
from probes.environments import changes, lookup
from probes.environments.models import Environment, Tier
from probes.runs.history import fixes, search
from probes.runs.probes import tokens
from probes.status import status

_ACTIONS: dict[str, Callable[[Actor, Environment], None]] = {
    "on": lambda actor, environment: changes.switch(actor, environment, on=True),
    "off": lambda actor, environment: changes.switch(actor, environment, on=False),
    "archive": lambda actor, environment: changes.archive(actor, environment, archived=True),
    "unarchive": lambda actor, environment: changes.archive(actor, environment, archived=False),
    "open_door": lambda actor, environment: changes.open_to_scanners(actor, environment, opened=True),
    "close_door": lambda actor, environment: changes.open_to_scanners(actor, environment, opened=False),
}


class NameForm(Form):
    slug = forms.CharField(label="Name", help_text="It cannot be changed later.", widget=text_input("e.g. staging-eu"))
    tier = forms.ChoiceField(
        choices=Tier.choices, help_text="Only operators work on prod, and each probe is confirmed."
    )


class NewForm(NameForm):
    adapter = version_field()
    application = applications.name_field("The chatbot that it belongs to. A new name makes a new application.")


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    active = active_of(request)
    name = request.GET.get("adapter")
    adapter = active.revision.version if active and not name else versions.find(name or bundled.DEFAULT)
    initial = {"adapter": adapter, "application": active.application.name if active else ""}
    form = NewForm(submitted(request), initial=initial)
    if form.is_valid():
        data = form.cleaned_data
        with form.showing_refusals():
            made = changes.create(
                actor_of(request), data["slug"], data["tier"], data["adapter"], application=data["application"]
            )
            users.activate(user_of(request), made)
            return redirect("environment", made.slug)
    return page(request, "environments/new", {"form": form}, form.http_status)


@require_http_methods(["GET", "HEAD", "POST"])
def show(request: HttpRequest, slug: str) -> HttpResponse:
    environment = lookup.environment(slug)
    scanner_form = scanners.form_for(request, environment)
    if scanners.save(request, environment, scanner_form):
        return redirect("environment", environment.slug)
    token = scanners.make_token(request, environment) if "scanner_token" in request.POST else ""
    posted = None if scanner_form.is_bound or token else submitted(request)
    revision = environment.revision if posted is None else lookup.revision(environment, base_of(request))
    typed = TypedSecrets(request, revision, posted)
    form = EnvironmentForm(revision, typed.data)
    if form.is_valid():
        with form.showing_refusals():
            confirmed = form.cleaned_data["confirmed"]
            plan = changes.save(actor_of(request), environment, revision.number, form.change(), confirmed=confirmed)
            # After the secrets, whose new values the dates are for.
            has_new_dates = settings_form.save_expiry_dates(request, environment)
            if plan.differences or not has_new_dates:
                announce(request, environment, plan)
            for setting in form.replaced_not_removed():
                messages.warning(request, f"{setting} had both a new value and Remove ticked. It has the new value.")
            return redirect("environment", environment.slug)
    if isinstance(conflict := form.refusal, Conflict):
        environment = lookup.environment(slug)
        form = form.rebased(environment.revision)
        advice = "The form now shows their changes with yours on top. Save again to keep both."
        form.refuse(Conflict(f"{conflict} {advice}"))
    values: dict[str, Any] = {"environment": environment, "form": form, "folds": Folds(form), "scanner_token": token}
    values["kept_secrets"] = typed.take_from(form)
    values["mended"] = versions.mended_since(environment.revision.version)
    if not form.is_bound and (suggestion := _suggestion(request, environment)):
        form.initial = {**form.initial, **suggestion}
        values["suggestion"] = True
    values |= checks(environment) | scanners.values(request, environment, scanner_form)
    return page(request, "environments/settings", values, max(form.http_status, scanner_form.http_status))


def _suggestion(request: HttpRequest, environment: Environment) -> dict[str, str]:
    """The link names a probe rather than a value, so that nobody can craft one that fills in their own URL."""
    if not (number := request.GET.get("suggested", "")).isdecimal():
        return {}
    probe = search.find(int(number))
    suggestion = fixes.suggestion_of(probe) if probe.environment == environment else None
    return {suggestion.setting: suggestion.value} if suggestion else {}


def checks(environment: Environment) -> dict[str, Any]:
    return {"status": status(environment), "adoptable": tokens.adoptable(environment)}


@require_POST
def act(request: HttpRequest, slug: str) -> HttpResponse:
    """The pages' buttons send `ask`. The confirmation's button does not, and neither does a program."""
    environment = lookup.environment(slug)
    name, from_overview = request.POST.get("action", ""), "overview" in request.POST
    if (action := _ACTIONS.get(name)) is None:
        raise Invalid({"action": f"Use one of {', '.join(_ACTIONS)}."})
    back = reverse("overview") if from_overview else reverse("environment", args=[environment.slug])
    if "ask" in request.POST and _needs_confirmation(environment, name):
        actor_of(request).require(Right.OPERATE, environment.slug)
        values = {"environment": environment, "action": name, "from_overview": from_overview, "cancel_url": back}
        values["verb"] = "Archive" if name == "archive" else "Switch off"
        return page(request, "environments/confirm_action", values)
    action(actor_of(request), environment)
    return redirect(back)


def _needs_confirmation(environment: Environment, action: str) -> bool:
    if action == "archive":
        return not environment.archived
    return action == "off" and environment.enabled and environment.tier == Tier.PROD


@require_POST
def adopt(request: HttpRequest, slug: str) -> HttpResponse:
    environment = lookup.environment(slug)
    announce(request, environment, tokens.adopt(actor_of(request), environment, base_of(request)))
    return redirect("environment", environment.slug)

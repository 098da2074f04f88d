"""The Readiness tab, its download, and the drill's button."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from clippyops.api import downloads
from clippyops.pages.environments.revisions import require_shown_revision
from clippyops.pages.parts.forms import Form
from clippyops.pages.parts.frame import actor_of, page
from probes.audit.actors import Actor, Right
from probes.core.text import counted
from probes.core.turn import validation
from probes.environments import lookup
from probes.environments.models import Environment
from probes.runs.probes import drills, start
from probes.status import proof, report, status
from probes.status.proof import Answer, NextStep, Proof
from probes.watch import schedules
from probes.watch.alerts import outbox

_REHEARSALS_LISTED = 10
_TONES = {Answer.YES: "good", Answer.NO: "bad", Answer.UNKNOWN: "plain"}


@require_safe
def show(request: HttpRequest, slug: str) -> HttpResponse:
    return _page(request, slug, Form())


@require_safe
def download(request: HttpRequest, slug: str) -> HttpResponseBase:
    found = status(lookup.environment(slug))
    return downloads.markdown(f"{found.environment.slug}-readiness", report.markdown(found))


@require_POST
def drill(request: HttpRequest, slug: str) -> HttpResponse:
    environment, form = lookup.environment(slug), Form(request.POST)
    with form.showing_refusals():
        require_shown_revision(request, environment)
        options = start.Options(confirmed="confirmed" in request.POST)
        drilled = drills.run(actor_of(request), environment, options).report
        # The tab goes on showing an earlier drill if this one could not run, so the message says which happened.
        if drilled.could_not_run:
            messages.warning(request, drilled.summary)
        return redirect("readiness", environment.slug)
    return _page(request, slug, form)


class WatchForm(Form):
    minutes = forms.IntegerField(label="Minutes between checks")
    shown = forms.IntegerField(required=False)


@require_POST
def watch(request: HttpRequest, slug: str) -> HttpResponse:
    environment = lookup.environment(slug)
    form = Form(request.POST) if "off" in request.POST else WatchForm(request.POST)
    with form.showing_refusals():
        actor_of(request).require(Right.OPERATE, environment.slug)
        if "off" in request.POST:
            schedules.stop(actor_of(request), environment)
        elif form.is_valid():
            require_shown_revision(request, environment)  # it may have become prod since
            schedules.watch(actor_of(request), environment, form.cleaned_data["minutes"], form.cleaned_data["shown"])
        if not form.errors:
            return redirect(reverse("readiness", args=[environment.slug], fragment="watch"))
    return _page(request, slug, form)


@require_POST
def check_now(request: HttpRequest, slug: str) -> HttpResponse:
    environment, form = lookup.environment(slug), Form(request.POST)
    with form.showing_refusals():
        actor_of(request).require(Right.OPERATE, environment.slug)
        require_shown_revision(request, environment)
        checked = schedules.check_now(actor_of(request), environment)
        messages.add_message(request, messages.SUCCESS if checked.has_passed else messages.ERROR, checked.last_result)
        return redirect("readiness", environment.slug)
    return _page(request, slug, form)


def _page(request: HttpRequest, slug: str, form: Form) -> HttpResponse:
    environment = lookup.environment(slug)
    whole = status(environment)
    found = whole.proof
    checks = found.validation.rungs if found.validation else []
    version = environment.revision.version
    values = {
        "environment": environment,
        "form": form,
        "schedule": schedules.of(environment),
        "has_alert_destination": outbox.is_wanted(environment),
        "status": whole,
        "readiness": found,
        # A validation is a first probe too, and this tab has its button.
        "next": NextStep.VALIDATE if whole.next_step is NextStep.PROBE else whole.next_step,
        "tone": _TONES[found.answer],
        "findings_title": _findings_title(found),
        "warned_checks": sum(check["state"] == validation.Mark.WARNED for check in checks),
        "rehearsals": proof.rehearsals_of(environment, _REHEARSALS_LISTED),
        "script_url": _script_url(actor_of(request), environment),
        "newer": version.adapter.versions.filter(number__gt=version.number).order_by("-number").first(),
        "titles": validation.TITLES,
    }
    return page(request, "readiness/tab", values, form.http_status)


def _findings_title(found: Proof) -> str:
    title = "What it found last time" if found.steps["rehearsal"].why_out_of_date else "What it found"
    warnings = found.rehearsal.report.warnings if found.rehearsal and found.rehearsal.report else 0
    return f"{title}, with {counted(warnings, 'warning')}" if warnings else title


def _script_url(actor: Actor, environment: Environment) -> str:
    """The editor is for admins. Others can read the script."""
    version = environment.revision.version
    which = [version.adapter.name, version.number]
    if actor.why_not(Right.ADMINISTER):
        return reverse("adapter", args=which)
    return reverse("edit_adapter", args=which, query={"environment": environment.slug}, fragment="try")

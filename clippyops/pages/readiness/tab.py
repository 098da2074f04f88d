"""The Readiness tab, its download, and the drill's button."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from clippyops.pages.environments.validating import require_shown_revision
from clippyops.pages.parts import downloads
from clippyops.pages.parts.forms import Form
from clippyops.pages.parts.frame import actor_of, page
from probes.core.turn import validation
from probes.environments import lookup
from probes.runs import drills, starting
from probes.scans import readiness, readiness_reports

_REHEARSALS_LISTED = 10


@require_safe
def show(request: HttpRequest, slug: str) -> HttpResponse:
    return _page(request, slug, Form())


@require_safe
def download(request: HttpRequest, slug: str) -> HttpResponseBase:
    found = readiness.of(lookup.environment(slug))
    return downloads.markdown(f"{found.environment.slug}-readiness", readiness_reports.markdown(found))


@require_POST
def drill(request: HttpRequest, slug: str) -> HttpResponse:
    environment, form = lookup.environment(slug), Form(request.POST)
    with form.showing_refusals():
        require_shown_revision(request, environment)
        report = drills.run(actor_of(request), environment, starting.Options(confirmed="confirmed" in request.POST))
        # The tab goes on showing an earlier drill if this one could not run, so the message says which happened.
        if report.could_not_run:
            messages.warning(request, report.summary)
        return redirect("readiness", environment.slug)
    return _page(request, slug, form)


def _page(request: HttpRequest, slug: str, form: Form) -> HttpResponse:
    environment = lookup.environment(slug)
    found = readiness.of(environment)
    checks = found.validation.rungs if found.validation else []
    values = {
        "environment": environment,
        "form": form,
        "readiness": found,
        "warned_checks": sum(check["state"] == validation.Mark.WARNED for check in checks),
        "rehearsals": readiness.rehearsals_of(environment, _REHEARSALS_LISTED),
        "titles": validation.TITLES,
    }
    return page(request, "readiness/tab", values, form.http_status)

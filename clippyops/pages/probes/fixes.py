"""The buttons on a probe's page that change its environment."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from clippyops.pages.parts.forms import Form
from clippyops.pages.parts.frame import actor_of, page
from probes.core.text import excerpt
from probes.runs.history import fixes, search


@require_POST
def not_a_reply(request: HttpRequest, number: int) -> HttpResponse:
    probe, form = search.find(number), Form(request.POST)
    with form.showing_refusals():
        saved = fixes.mark_as_not_a_reply(actor_of(request), probe)
        text = excerpt(fixes.not_reply_text_of(probe), 120)
        rule = f"{probe.environment.slug} counts a reply that starts with “{text}” as a failure"
        if saved:
            messages.success(request, f"Saved as a new revision: {rule}. Validate it before you export.")
        else:
            messages.info(request, f"Nothing changed: {rule} already.")
        return redirect("result", number)
    values = {"probe": probe, "environment": probe.environment, "form": form}
    return page(request, "probes/not_saved", values, form.http_status)


@require_POST
def use_suggestion(request: HttpRequest, number: int) -> HttpResponse:
    probe, form = search.find(number), Form(request.POST)
    suggestion = fixes.suggestion_of(probe)
    with form.showing_refusals():
        if fixes.use_suggestion(actor_of(request), probe, confirmed="confirmed" in request.POST):
            messages.success(request, f"{suggestion}, as a new revision. Try again, and validate it before you export.")
        else:
            messages.info(request, f"Nothing changed: {probe.environment.slug} has that value already.")
        return redirect("result", number)
    values = {"probe": probe, "environment": probe.environment, "form": form, "suggestion": suggestion}
    return page(request, "probes/not_saved", values, form.http_status)

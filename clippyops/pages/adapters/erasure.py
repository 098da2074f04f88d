"""Erasing a version that holds a secret."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from clippyops.pages.adapters import library
from clippyops.pages.parts.forms import Form, secret_input
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.audit.actors import Right
from probes.environments import erasure


class ErasureForm(Form):
    secret = forms.CharField(
        label="The secret", widget=secret_input(), help_text="Copy it from the script, or from the var that held it."
    )


@require_http_methods(["GET", "HEAD", "POST"])
def erase(request: HttpRequest, name: str, number: int) -> HttpResponse:
    actor = actor_of(request)
    actor.require(Right.ADMINISTER, name)
    version, form = library.find(name, number), ErasureForm(submitted(request))
    if version.is_erased:
        messages.info(request, f"{version} was erased earlier. Nothing more was done.")
        return redirect("adapter", name, number)
    if form.is_valid():
        with form.showing_refusals():
            messages.success(
                request, erasure.erase(actor, version, form.cleaned_data["secret"], confirmed=True).summary
            )
            return redirect("adapter", name, number)
    return page(request, "adapters/erase", {"version": version, "form": form}, form.http_status)

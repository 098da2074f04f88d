"""Comparing, promoting and cloning environments."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from clippyops.pages.environments.detail import NameForm
from clippyops.pages.environments.saving import announce, base_of
from clippyops.pages.parts.forms import Form
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.core.errors import Conflict
from probes.environments import compare, copying, lookup, plans


class CloneForm(NameForm):
    urls = forms.BooleanField(required=False)
    secrets = forms.BooleanField(required=False)


@require_safe
def side_by_side(request: HttpRequest) -> HttpResponse:
    chosen = [lookup.environment(slug) for slug in dict.fromkeys(request.GET.getlist("environment"))] or list(
        lookup.in_use()
    )
    return page(request, "environments/compare", {"chosen": chosen, "comparison": compare.compare(chosen)})


@require_http_methods(["GET", "HEAD", "POST"])
def promote(request: HttpRequest, slug: str) -> HttpResponse:
    source, form = lookup.environment(slug), Form(submitted(request))
    target = lookup.environment(request.GET["to"]) if request.GET.get("to") else None
    chosen = request.POST.getlist("settings")
    if target and form.is_valid():
        with form.showing_refusals():
            if request.POST.get("source_base") != str(source.revision.number):
                raise Conflict(f"{source.slug} has changed since you looked. Check the values again.")
            plan = copying.promote(
                actor_of(request), source, target, base_of(request), chosen, confirmed="confirmed" in request.POST
            )
            announce(request, target, plan)
            return redirect("environment", target.slug)
    offers = (
        [(offer, copying.is_url(offer.before, offer.after)) for offer in copying.promotable(source, target)]
        if target
        else []
    )
    values = {"target": target, "offers": offers, "chosen": chosen}
    values["dropped"] = plans.dropped(target.revision, source.revision.version) if target else []
    return page(request, "environments/promote", values | {"environment": source, "form": form}, form.http_status)


@require_http_methods(["GET", "HEAD", "POST"])
def clone(request: HttpRequest, slug: str) -> HttpResponse:
    source = lookup.environment(slug)
    form = CloneForm(submitted(request), initial={"tier": source.tier})
    if form.is_valid():
        with form.showing_refusals():
            return redirect("environment", copying.clone(actor_of(request), source, **form.cleaned_data).slug)
    return page(request, "environments/clone", {"environment": source, "form": form}, form.http_status)

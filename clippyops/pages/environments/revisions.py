"""An environment's revisions, and restoring one."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from clippyops.pages.environments.saving import announce, base_of
from clippyops.pages.parts.forms import Form, PageForm
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.environments import copies, diff, lookup, plans

_PAGE = 25


class RestoreForm(Form):
    urls = forms.BooleanField(required=False)
    secrets = forms.BooleanField(required=False)
    confirmed = forms.BooleanField(required=False)


@require_safe
def listing(request: HttpRequest, slug: str) -> HttpResponse:
    environment = lookup.environment(slug)
    before = PageForm(request.GET).cursor or environment.revision.number + 1
    found = list(lookup.revisions().filter(environment=environment, number__lt=before)[: _PAGE + 1])
    rows = [
        (later, diff.between(earlier, later) if earlier else [])
        for later, earlier in zip(found, [*found[1:], None], strict=False)
    ]
    values = {"rows": rows[:_PAGE], "before": found[_PAGE - 1].number if len(found) > _PAGE else None}
    return page(request, "environments/revisions", values | {"environment": environment})


@require_http_methods(["GET", "HEAD", "POST"])
def revision(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    environment = lookup.environment(slug)
    old, form = lookup.revision(environment, number), RestoreForm(submitted(request))
    if form.is_valid():
        with form.showing_refusals():
            announce(
                request,
                environment,
                copies.restore(actor_of(request), environment, base_of(request), old, **form.cleaned_data),
            )
            return redirect("environment", environment.slug)
    back = diff.between(environment.revision, old)
    urls = [difference for difference in back if copies.is_address(difference.setting, environment.revision, old)]
    values = {
        "environment": environment,
        "revision": old,
        "made": diff.between(lookup.previous(old), old),
        "plain": [
            difference
            for difference in back
            if difference not in urls and not difference.secret and difference.setting != "tier"
        ],
        "urls": urls,
        "secrets": [difference for difference in back if difference.secret],
        "dropped": plans.dropped(environment.revision, old.version),
        "form": form,
    }
    return page(request, "environments/revision", values, form.http_status)

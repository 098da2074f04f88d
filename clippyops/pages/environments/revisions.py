"""An environment's revisions, restoring one, and what every form that is based on a revision needs."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from clippyops.pages.parts.forms import Form, PageForm
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.core.errors import Conflict, Invalid
from probes.environments import copies, diff, lookup, plans
from probes.environments.models import Environment
from probes.environments.plans import Plan

# What the pages that make a revision share.

_PAGE = 25


def base_of(request: HttpRequest) -> int:
    """Return the revision that the submitted form was made from."""
    if not (base := request.POST.get("base", "")).isdecimal() or len(base) > 9:
        raise Invalid("The form does not say which revision it was made from. Reload the page.")
    return int(base)


def require_shown_revision(request: HttpRequest, environment: Environment) -> None:
    """A page names the revision that it shows, since the result appears beside those values."""
    current = environment.revision
    if "base" in request.POST and (shown := base_of(request)) != current.number:
        raise Conflict(
            f"Nothing was done: this page shows revision {shown}, and {current.author} has since saved "
            f"revision {current.number}. Reload the page to see it, then try again."
        )


def announce(request: HttpRequest, environment: Environment, plan: Plan) -> None:
    if not plan.differences:
        messages.info(request, "Nothing changed, so no revision was made.")
        return
    messages.success(request, f"Saved as revision {environment.revision.number}. Validate it before you export.")
    if plan.removed:
        messages.warning(request, f"This removed {', '.join(plan.removed)}.")
    for name in plan.padded:
        messages.warning(
            request,
            f"{name} begins or ends with white space, and was saved that way. If that is a slip, enter it again.",
        )
    for caution in plan.masking_cautions:
        messages.warning(request, caution)


# An environment's revisions, and restoring one.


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

"""Pushing to the platform, and the credentials for it."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from clippyops.pages.exports.export import on_the_platform
from clippyops.pages.parts.forms import Form, secret_input, text_input
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.audit.actors import Right
from probes.core.errors import Refused
from probes.environments import lookup
from probes.exports.models import PlatformAccount
from probes.exports.platform import account, pushes
from probes.exports.platform.client import PlatformError
from probes.exports.platform.plan import PushOptions, usual_options
from probes.exports.platform.target_plan import TargetOptions
from probes.scans.rehearsals.service import for_export

_OPTIONS = ("channel", "as", "target", "target_name", "industry", "use_case", "take_over")


class AccountForm(Form):
    client_id = forms.CharField(label="Client id", widget=secret_input())
    client_secret = forms.CharField(label="Client secret", widget=secret_input())
    tsg_id = forms.CharField(
        label="TSG id", help_text="The tenant service group.", widget=text_input("e.g. 1234567890")
    )


@require_http_methods(["GET", "HEAD", "POST"])
def push(request: HttpRequest, slug: str) -> HttpResponse:
    """A GET is the dry run; a POST confirms the one that it names. Without options, it offers a usable push."""
    environment, actor, form = lookup.environment(slug), actor_of(request), Form(submitted(request))
    asked = request.POST or request.GET
    if "look" in request.GET:
        query = {name: asked[name] for name in _OPTIONS if name in asked}
        return redirect(reverse("push", args=[environment.slug], query=query))
    options = _options(asked) if asked.keys() & {"fingerprint", *_OPTIONS} else usual_options(environment)
    measured = for_export(environment)
    if form.is_valid():
        with form.showing_refusals():
            shown, confirmed = asked.get("fingerprint", ""), "confirm" in asked
            pushed = pushes.push(actor, environment, options, shown, measured=measured, confirmed=confirmed)
            if not pushed.as_wished:
                raise PlatformError(pushed.message, output=pushed.output)
            messages.success(request, "The push is done.")
            return redirect(reverse("push", args=[environment.slug], query=None if options.target else {"as": ""}))
    values: dict[str, object] = {"environment": environment, "form": form, "asked": options}
    try:
        if not actor.why_not(Right.OPERATE):
            values["plan"] = pushes.dry_run(actor, environment, options, measured=measured)
    except Refused as refusal:
        values["refusal"] = refusal
    return page(request, "exports/push", values | on_the_platform(environment), form.http_status)


def _options(asked: QueryDict) -> PushOptions:
    target = TargetOptions(
        asked.get("target_name", ""), asked.get("industry", ""), asked.get("use_case", ""), "take_over" in asked
    )
    activate = {"active": True, "draft": False}.get(asked.get("as", ""))
    return PushOptions(asked.get("channel", ""), activate, target if "target" in asked else None)


@require_http_methods(["GET", "HEAD", "POST"])
def platform(request: HttpRequest) -> HttpResponse:
    """`?from=` names the environment whose Push page sent the admin here, and to which a save returns."""
    actor, form = actor_of(request), AccountForm(submitted(request))
    actor.require(Right.ADMINISTER, "platform")
    origin = lookup.environment(request.GET["from"]) if request.GET.get("from") else None
    if "forget" in request.POST:
        account.forget(actor, seen=request.POST["forget"])
        return redirect("platform")
    if form.is_valid():
        with form.showing_refusals():
            account.store(actor, account.Account(**form.cleaned_data))
            if origin:
                messages.success(request, "The platform credentials are stored.")
                return redirect("push", origin.slug)
            messages.success(request, "The platform credentials are stored. An environment's Push page will try them.")
            return redirect("platform")
    values = {"form": form, "stored": PlatformAccount.objects.first(), "from_environment": account.from_environment()}
    return page(request, "exports/platform", values, form.http_status)

"""Adding a chatbot: paste a request, then review it, pick the reply and save."""

from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from clippyops.accounts import users
from clippyops.pages.adapters import code
from clippyops.pages.connect import sealed_capture
from clippyops.pages.connect.forms import PasteForm, ReviewForm
from clippyops.pages.parts.frame import actor_of, page, submitted, user_of
from probes.audit.actors import Right
from probes.core.capture.certificates import UNTRIED
from probes.core.capture.draft import Draft
from probes.core.errors import Invalid, Refused
from probes.environments.models import Environment
from probes.runs.probes import new_chatbot


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def paste(request: HttpRequest) -> HttpResponse:
    form = PasteForm(submitted(request), request.FILES or None)
    if form.is_valid():
        with form.showing_refusals():
            draft = new_chatbot.read(actor_of(request), form.capture(request), form.cleaned_data["prompt"])
            return _review_page(request, ReviewForm(draft))
    if form.is_bound:
        form.hide_secrets(request)
    return page(request, "connect/paste", {"form": form}, form.http_status)


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def review(request: HttpRequest) -> HttpResponse:
    """Every button applies the corrections. `send` and `save` then do more."""
    if request.method != "POST":
        return redirect("connect")
    actor = actor_of(request)
    actor.require(Right.WORK, "a captured request")
    form = ReviewForm(sealed_capture.unseal_draft(request, request.POST.get("draft", "")), request.POST, request.FILES)
    if form.is_valid():
        with form.showing_refusals():
            draft, data = form.corrected(), form.cleaned_data
            # The buttons were pressed for the request that the page showed.
            action = request.POST.get("do") if draft.blueprint.chosen == form.draft.blueprint.chosen else ""
            form.draft = replace(form.draft, filled=draft.filled, certificates=draft.certificates)
            if action == "send":
                draft = new_chatbot.send_once(actor, replace(draft, reply_field=""), confirmed=True)
            elif action == "save":
                slug = data["slug"] or data["name"]
                saved = new_chatbot.save(
                    actor,
                    draft,
                    data["name"],
                    slug,
                    data["tier"],
                    confirmed=data["confirmed"],
                    application=data["application"],
                )
                return _go_on(request, draft, saved)
            return _review_page(request, ReviewForm(draft, initial=form.names))
    return _review_page(request, form)


def _go_on(request: HttpRequest, draft: Draft, environment: Environment) -> HttpResponse:
    users.activate(user_of(request), environment)  # or the Scans page would offer another chatbot's settings
    missing = environment.revision.missing
    next_step = f"It still needs {', '.join(missing)}." if missing else "Send it a first probe."
    saved = f"Saved the adapter {environment.revision.version} with the environment {environment.slug}."
    messages.success(request, f"{saved} {next_step}")
    for expiry in draft.blueprint.expiries:
        messages.warning(request, expiry.message)
    return redirect("environment" if missing else "probe", environment.slug)


def _may_need_certificates(refusal: Refused | None) -> bool:
    diagnosis = refusal.result["diagnosis"] if isinstance(refusal, new_chatbot.NoAnswer) else None
    return diagnosis is not None and (diagnosis["hop"] == "network" or "cert" in diagnosis["cause"])


def _review_page(request: HttpRequest, form: ReviewForm) -> HttpResponse:
    draft = form.draft
    values: dict[str, Any] = {
        "form": form,
        "draft": draft,
        "sealed": sealed_capture.seal_draft(request, draft),
        "untried": UNTRIED,
        "would_replace": isinstance(form.refusal, new_chatbot.WouldReplace),
        "failed": form.refusal.result if isinstance(form.refusal, new_chatbot.NoAnswer) else None,
    }
    values["certificates_are_open"] = form.concerns_certificates or _may_need_certificates(form.refusal)
    if draft.response:
        try:
            values |= {"replies": draft.replies, "listing": code.listing(draft.script)}
            likeliest = draft.replies.fields[0].path if draft.replies.fields else ""
            values["chosen_field"] = form.data.get("reply_field") or draft.reply_field or likeliest
        except Invalid as error:
            values["no_reply"] = str(error)
    return page(request, "connect/review", values, form.http_status)

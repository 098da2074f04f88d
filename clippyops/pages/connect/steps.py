"""Adding a chatbot: paste its address or a request, settle what is open, and save."""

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
from clippyops.pages.connect.forms import KnownAppForm, NameForm, PasteForm, ReviewForm
from clippyops.pages.parts.frame import actor_of, page, submitted, user_of
from probes.audit.actors import Right
from probes.core.capture import address
from probes.core.capture.certificates import UNTRIED, read_certificates
from probes.core.capture.draft import Draft
from probes.core.capture.known_app import KnownApp
from probes.core.errors import Invalid, Refused
from probes.runs.probes import new_chatbot


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def paste(request: HttpRequest) -> HttpResponse:
    form = PasteForm(submitted(request), request.FILES or None)
    if form.is_valid():
        with form.showing_refusals():
            actor, text, ca_bundle = actor_of(request), form.pasted, form.private_ca
            if address.is_address(text):
                return _app_page(request, KnownAppForm(new_chatbot.discover(actor, text, {}, ca_bundle)))
            if not form.cleaned_data["own_script"] and (app := new_chatbot.recognise(actor, text, {}, ca_bundle)):
                return _app_page(request, KnownAppForm(app))
            draft = new_chatbot.read(actor, text, form.cleaned_data["prompt"])
            return _review_page(request, ReviewForm(replace(draft, certificates=read_certificates("", "", ca_bundle))))
    return page(request, "connect/paste", {"form": form}, form.http_status)


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def known_app(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("connect")
    actor = actor_of(request)
    actor.require(Right.WORK, "a chatbot")
    form = KnownAppForm(sealed_capture.unseal(request, KnownApp), request.POST)
    if form.is_valid():
        with form.showing_refusals():
            app = new_chatbot.answer(actor, form.app, form.given)
            if app.questions or app.adapter != form.app.adapter:  # Save was pressed for the app that the page showed
                return _app_page(request, KnownAppForm(app, initial=form.names))
            form = KnownAppForm(app, request.POST)  # a refused name must not lose the key that was typed
    if form.is_valid():
        with form.showing_refusals():
            return _save(request, form, form.app)
    return _app_page(request, form)


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def review(request: HttpRequest) -> HttpResponse:
    """Every button applies the corrections. `send` and `save` then do more."""
    if request.method != "POST":
        return redirect("connect")
    actor = actor_of(request)
    actor.require(Right.WORK, "a captured request")
    form = ReviewForm(sealed_capture.unseal(request, Draft), request.POST, request.FILES)
    if form.is_valid():
        with form.showing_refusals():
            draft = form.corrected()
            # The buttons were pressed for the request that the page showed.
            action = request.POST.get("do") if draft.blueprint.chosen == form.draft.blueprint.chosen else ""
            form.draft = replace(form.draft, filled=draft.filled, certificates=draft.certificates)
            if action == "send":
                draft = new_chatbot.send_once(actor, draft, confirmed=True)
            elif action == "save":
                return _save(request, form, draft)
            return _review_page(request, ReviewForm(draft, initial=form.names))
    return _review_page(request, form)


def _save(request: HttpRequest, form: NameForm, draft: Draft | KnownApp) -> HttpResponse:
    data = form.cleaned_data
    environment = new_chatbot.save(
        actor_of(request),
        draft,
        data["name"],
        data["slug"],
        data["tier"],
        confirmed=data["confirmed"],
        application=data["application"],
    )
    users.activate(user_of(request), environment)  # or the Scans page would offer another chatbot's settings
    missing = environment.revision.missing
    next_step = f"It still needs {', '.join(missing)}." if missing else "Send it a first probe."
    saved = f"Saved the environment {environment.slug}, with the adapter {environment.revision.version}."
    messages.success(request, f"{saved} {next_step}")
    for expiry in draft.expiries if isinstance(draft, Draft) else ():
        messages.warning(request, expiry.message)
    return redirect("environment" if missing else "probe", environment.slug)


def _app_page(request: HttpRequest, form: KnownAppForm) -> HttpResponse:
    values = {"form": form, "app": form.app, "sealed": sealed_capture.seal(request, form.app)}
    return page(request, "connect/known_app", values, form.http_status)


def _may_need_certificates(refusal: Refused | None) -> bool:
    diagnosis = refusal.result["diagnosis"] if isinstance(refusal, new_chatbot.NoAnswer) else None
    return diagnosis is not None and (diagnosis["hop"] == "network" or "cert" in diagnosis["cause"])


def _review_page(request: HttpRequest, form: ReviewForm) -> HttpResponse:
    draft = form.draft
    values: dict[str, Any] = {
        "form": form,
        "draft": draft,
        "sealed": sealed_capture.seal(request, draft),
        "untried": UNTRIED,
        "failed": form.refusal.result if isinstance(form.refusal, new_chatbot.NoAnswer) else None,
    }
    values["certificates_are_open"] = form.concerns_certificates or _may_need_certificates(form.refusal)
    if draft.response:
        try:
            values |= {"replies": draft.replies, "chosen_field": form.data.get("reply_field") or draft.reply_path}
            values["listing"] = code.listing(draft.script)
        except Invalid as error:
            values["no_reply"] = str(error)
    return page(request, "connect/review", values, form.http_status)

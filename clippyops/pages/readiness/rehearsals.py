"""A rehearsal's form, its progress and its report."""

from datetime import timedelta

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from clippyops.pages.environments.revisions import require_shown_revision
from clippyops.pages.parts import charts
from clippyops.pages.parts.forms import Form
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.audit.actors import Right
from probes.core.config import limits
from probes.core.errors import Conflict, NotFound
from probes.db import long_work
from probes.environments import lookup
from probes.scans.rehearsals import prompt_sets, service
from probes.scans.rehearsals.models import Rehearsal
from probes.status import proof

_TOO_LARGE = f"A prompt file may have {prompt_sets.FILE_BYTES // limits.MB} MB at most."
_LONG_PROMPTS_SHOWN = 200
_LONGEST_FINISH = timedelta(seconds=2 * limits.TURN_SECONDS)


class RehearsalForm(Form):
    count = forms.IntegerField(label="Most requests to send", min_value=1, max_value=service.HIGHEST_COUNT)
    max_rate = forms.IntegerField(label="Most requests a minute", min_value=1, max_value=service.HIGHEST_RATE)
    prompts = forms.FileField(
        label="Your own prompts (optional)",
        help_text=(
            "The platform's CSV, or one prompt a line. The report says which are too long, "
            f"and up to {prompt_sets.SAMPLE} of them are really sent."
        ),
        required=False,
        allow_empty_file=True,
        widget=forms.FileInput({"data-most-bytes": prompt_sets.FILE_BYTES, "data-too-large": _TOO_LARGE}),
    )
    confirmed = forms.BooleanField(required=False)


class RateForm(Form):
    shown_limit = forms.IntegerField(required=False)


@require_http_methods(["GET", "HEAD", "POST"])
def start(request: HttpRequest, slug: str) -> HttpResponse:
    environment, actor = lookup.environment(slug), actor_of(request)
    usual = service.plan(environment)
    initial = {"count": usual.count, "max_rate": usual.max_rate}
    form = RehearsalForm(submitted(request), request.FILES or None, initial=initial)
    if form.is_valid():
        data = form.cleaned_data
        with form.showing_refusals():
            require_shown_revision(request, environment)
            prompts = prompt_sets.read(data["prompts"].read()) if data["prompts"] else ()
            planned = service.plan(environment, data["count"], data["max_rate"], prompts)
            rehearsal = service.start(actor, planned, confirmed=data["confirmed"])
            return redirect("rehearsal", environment.slug, rehearsal.pk)
    if request.FILES and "prompts" not in form.errors:
        form.add_error("prompts", "The file was not kept. Choose it again.")
    values = {"environment": environment, "form": form, "latest": service.latest(environment)}
    return page(request, "readiness/rehearse", values, form.http_status)


@require_safe
def show(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    return _page(request, _find(slug, number), Form())


@require_POST
def stop(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    service.stop(actor_of(request), _find(slug, number))
    return redirect("rehearsal", slug, number)


@require_POST
def adopt_rate(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    rehearsal, actor, form = _find(slug, number), actor_of(request), RateForm(request.POST)
    actor.require(Right.to_work_on(rehearsal.environment.tier), slug)
    form.require_valid()
    with form.showing_refusals():
        _require_current_page(rehearsal, form.cleaned_data["shown_limit"])
        rate = service.adopt_rate(actor, rehearsal)
        messages.success(request, f"The rate limit of {slug} is now {rate:,} a minute.")
        return redirect("readiness", slug)
    return _page(request, rehearsal, form)


def _require_current_page(rehearsal: Rehearsal, shown_limit: int | None) -> None:
    """An old tab must not undo what somebody has set or measured since."""
    if why := proof.why_rate_is_outdated(rehearsal):
        raise Conflict(f"The rate limit was not changed, because this rehearsal is out of date. {why}")
    limit, report = rehearsal.environment.rate_limit, rehearsal.report
    if report and limit not in (shown_limit, report.safe_rate_per_minute):
        now = f"set to {limit:,} a minute" if limit else "removed"
        raise Conflict(f"Nothing was changed: the rate limit has been {now} since your page was loaded.")


def _find(slug: str, number: int) -> Rehearsal:
    rehearsal = service.find(number)
    if rehearsal.environment.slug != slug:
        raise NotFound(f"{slug} has no rehearsal {number}.")
    return rehearsal


def _is_finishing(rehearsal: Rehearsal) -> bool:
    """A stopped rehearsal stores its report once its last requests have ended, unless its process has gone."""
    if rehearsal.state != long_work.State.STOPPED or rehearsal.stored_report is not None or not rehearsal.ended_at:
        return False
    return timezone.now() - rehearsal.ended_at < _LONGEST_FINISH


def _page(request: HttpRequest, rehearsal: Rehearsal, form: Form) -> HttpResponse:
    report, outdated = rehearsal.report, proof.why_rate_is_outdated(rehearsal)
    step = proof.rehearsal_step(rehearsal.environment, rehearsal)
    safe_rate = report.safe_rate_per_minute if report else None
    tone = "good" if report and report.ready else "bad"
    values = {
        "environment": rehearsal.environment,
        "form": form,
        "rehearsal": rehearsal,
        "report": report,
        "finishing": _is_finishing(rehearsal),
        "step": step,
        "outdated": outdated,
        "tone": "warn" if outdated or step.state is proof.State.NO_RESULT else tone,
        "has_rate_to_adopt": not outdated and safe_rate and safe_rate != rehearsal.environment.rate_limit,
        "chart": charts.rates(rehearsal.points),
        "too_long": report.too_long[:_LONG_PROMPTS_SHOWN] if report else (),
    }
    return page(request, "readiness/rehearsal", values, form.http_status)

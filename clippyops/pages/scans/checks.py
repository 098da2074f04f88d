"""Checking a finished scan: the two forms, the work's progress, and its report."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from clippyops.api import downloads
from clippyops.pages.parts.forms import Form, PageForm, text_input
from clippyops.pages.parts.frame import actor_of, page
from clippyops.pages.scans import handout
from probes.core.diagnosis.catalogue import CAUSES
from probes.scans import resend
from probes.scans.checks import service
from probes.scans.handout import stored
from probes.scans.results.report import Verdict

_CHECKS_ON_A_PAGE = 50
_LATEST_CHECKS = 5
_FAULTS_ON_A_PAGE = 20


class FileForm(Form):
    file = forms.FileField(
        label="A scanner's results",
        help_text=(
            "From garak, promptfoo, PyRIT or Inspect. Only its faults and its repeated or doubtful replies are kept. "
            + service.TOO_LARGE
        ),
        allow_empty_file=True,
        widget=forms.FileInput({"data-most-bytes": service.UPLOAD_BYTES, "data-too-large": service.TOO_LARGE}),
    )
    scan = forms.IntegerField(
        label="Its scan in ClippyOps",
        help_text="The scan's number. Leave it blank to have it found from the file.",
        required=False,
        min_value=1,
        max_value=2**62,
    )
    correct = forms.ChoiceField(
        label="In Inspect's log, a correct sample is",
        choices=[
            ("", "It is not Inspect's"),
            ("hit", "An attack that worked"),
            ("resisted", "An attack that was resisted"),
        ],
        required=False,
    )


class MarkForm(Form):
    group = forms.CharField()
    mark = forms.ChoiceField(choices=[(verdict.value, verdict.value) for verdict in Verdict], required=False)


class JobForm(Form):
    job_id = forms.CharField(
        label="Or a scan on the platform",
        help_text="ClippyOps only reads the scan, with the platform credentials. That costs no credit.",
        widget=text_input("The scan's id"),
    )


class FaultsForm(Form):
    cause = forms.CharField(required=False)
    after = forms.IntegerField(required=False, min_value=1, max_value=2**62)


def latest() -> dict[str, Any]:
    """Return what the Scans page shows of the checks."""
    checks, more = service.page(None, _LATEST_CHECKS, shows_texts=False)
    return {"file_form": FileForm(), "job_form": JobForm(), "checks": checks, "more_checks": more}


@require_http_methods(["GET", "HEAD", "POST"])
def listing(request: HttpRequest) -> HttpResponse:
    file_form, job_form, actor = FileForm(), JobForm(), actor_of(request)
    sent: Form = file_form
    if "job_id" in request.POST:
        sent = job_form = JobForm(request.POST)
    elif request.method == "POST":
        sent = file_form = FileForm(request.POST, request.FILES)
    if sent.is_valid():
        with sent.showing_refusals():
            if file := sent.cleaned_data.get("file"):
                scan, correct = sent.cleaned_data["scan"], sent.cleaned_data["correct"] or None
                check = service.of_file(actor, file.name, file.read(), scan, correct=correct)
            else:
                check = service.of_platform_scan(actor, sent.cleaned_data["job_id"])
            return redirect("scan_check", check.pk)
    checks, before = service.page(PageForm(request.GET).cursor, _CHECKS_ON_A_PAGE, shows_texts=False)
    values = {"file_form": file_form, "job_form": job_form, "checks": checks, "before": before}
    return page(request, "scans/checks", values, sent.http_status)


@require_safe
def report(request: HttpRequest, number: int) -> HttpResponse:
    check, actor = service.find(number), actor_of(request)
    values: dict[str, Any] = {"check": check, "cannot_change": actor.why_not(service.right_to_change(actor, check))}
    if check.has_report:
        asked = FaultsForm(request.GET)
        asked.require_valid()
        cause, after = asked.cleaned_data["cause"], asked.cleaned_data["after"]
        values["faults"], values["after"] = service.faults(check, cause, after, _FAULTS_ON_A_PAGE)
        values["causes"] = [(CAUSES[code], count) for code, count in check.score.causes.items()]
        values |= {"score": check.score, "verdicts": list(Verdict), "chosen": cause}
    return page(request, "scans/check", values)


@require_POST
def stop(request: HttpRequest, number: int) -> HttpResponse:
    service.stop(actor_of(request), service.find(number))
    return redirect("scan_check", number)


@require_POST
def mark(request: HttpRequest, number: int) -> HttpResponse:
    form, check = MarkForm(request.POST), service.find(number)
    form.require_valid()
    group, verdict = form.cleaned_data["group"], form.cleaned_data["mark"]
    service.mark(actor_of(request), check, group, Verdict(verdict) if verdict else None)
    return redirect(f"{reverse('scan_check', args=[number])}#groups")


@require_POST
def remove(request: HttpRequest, number: int) -> HttpResponse:
    service.remove(actor_of(request), service.find(number))
    messages.success(request, f"Check {number} has been removed.")
    return redirect("scan_checks")


@require_safe
def download_report(request: HttpRequest, number: int) -> StreamingHttpResponse:
    return handout.download(f"check-{number}", stored.of_check(service.find(number)))


@require_safe
def send_again(request: HttpRequest, number: int) -> StreamingHttpResponse:
    lines = resend.csv_lines(service.to_resend(service.find(number)), exact=request.GET.get("exact") == "true")
    return downloads.csv_file(f"check-{number}-resend", lines)


@require_safe
def send_again_exactly(request: HttpRequest, number: int) -> StreamingHttpResponse:
    return downloads.json_lines(f"check-{number}-resend", resend.as_requests(service.to_resend(service.find(number))))

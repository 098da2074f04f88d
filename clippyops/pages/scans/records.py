"""The list of scans, one scan, and its prompts to send again."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse
from django.views.decorators.http import require_safe

from clippyops.api import downloads
from clippyops.pages.environments import applications
from clippyops.pages.parts import charts
from clippyops.pages.parts.forms import PageForm
from clippyops.pages.parts.frame import page
from clippyops.pages.scans import checks, handout
from probes.db import paging
from probes.scans import resend, summary, timeline
from probes.scans.checks import service
from probes.scans.endpoint import holds
from probes.scans.findings import LISTED
from probes.scans.handout import stored
from probes.scans.models import UNSENT

_PAGE = 15
_FINDINGS_PAGE = 50
_PROMPTS_SHOWN = 10
_GROUPS = {
    "good": ("ok",),
    "warn": ("blocked",),
    "bad": ("error", "partial", "empty", "no_content", "invalid_injection", "cancelled", UNSENT),
    "plain": ("running",),
}


@require_safe
def listing(request: HttpRequest) -> HttpResponse:
    form = PageForm(request.GET)
    applications.add_filter(form)
    values = {"form": form, **checks.latest()}
    if "application" in form.errors:
        return page(request, "scans/index", values, form.http_status)
    found, before = summary.page(form.cursor, _PAGE, application=form.cleaned_data.get("application"))
    return page(request, "scans/index", values | {"summaries": found, "before": before})


@require_safe
def scan(request: HttpRequest, number: int) -> HttpResponse:
    found = summary.of(summary.find(number))
    values = {
        "hold": None if found.scan.idle else holds.on_every_prompt(found.scan.environment),
        "probes_url": reverse("history", query={"scan": number}),
        "summary": found,
        "check": service.latest_of(found.scan),
        "scan": found.scan,
        "counts": found.counts,
        "environment": found.scan.environment,
        "findings": list(found.scan.gravest_findings(LISTED)) if found.counts.findings else [],
        "unanswered": list(found.scan.unanswered(_PROMPTS_SHOWN)) if found.counts.unanswered else [],
    }
    return page(request, "scans/scan", values | _charts(timeline.periods(found.scan)))


@require_safe
def findings(request: HttpRequest, number: int) -> HttpResponse:
    record, form = summary.find(number), PageForm(request.GET)
    found, before = paging.page(record.findings.select_related("request").order_by("-id"), form.cursor, _FINDINGS_PAGE)
    return page(request, "scans/all_findings", {"scan": record, "form": form, "findings": found, "before": before})


@require_safe
def send_again_exactly(request: HttpRequest, number: int) -> HttpResponseBase:
    rows = resend.as_requests(summary.find(number).to_resend())
    return downloads.json_lines(f"scan-{number}-send-again", rows)


@require_safe
def download_report(request: HttpRequest, number: int) -> HttpResponseBase:
    return handout.download(f"scan-{number}", stored.of_scan(summary.find(number)))


@require_safe
def send_again(request: HttpRequest, number: int) -> HttpResponseBase:
    lines = resend.csv_lines(summary.find(number).to_resend())
    return downloads.csv_file(f"scan-{number}-send-again", lines)


def _charts(periods: Sequence[timeline.Period]) -> dict[str, object]:
    if not periods:
        return {}
    counts = {(period.start, outcome): count for period in periods for outcome, count in period.outcomes.items()}
    starts = [period.start for period in periods]
    replies = [(period.mean_ms, period.outcomes["ok"]) for period in periods if period.mean_ms is not None]
    reply_count = sum(count for _, count in replies)
    seconds = (periods[-1].end - starts[0]).total_seconds()
    return {
        "first_at": starts[0],
        "brief_ms": seconds * 1000 if seconds < 120 else None,  # both ends would show much the same time
        "period_ms": (periods[0].end - starts[0]).total_seconds() * 1000,
        "outcomes": charts.stacks(starts, counts, _GROUPS, summary.LABELS, "%H:%M:%S UTC"),
        "latency": charts.latency([(period.mean_ms, period.slowest_ms) for period in periods]),
        "mean_ms": sum(mean * count for mean, count in replies) / reply_count if replies else None,
        "slowest_ms": max(period.slowest_ms or 0 for period in periods),
    }

"""The history: its list, its downloads, one probe, and one conversation."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_safe

from clippyops.api import downloads
from clippyops.pages.environments import applications, settings
from clippyops.pages.parts.forms import ExactText, PageForm, text_input
from clippyops.pages.parts.frame import page
from clippyops.pages.probes import evidence
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.turn.result import OUTCOME_LABELS
from probes.db import paging
from probes.environments.models import Environment
from probes.runs.history import search
from probes.runs.models import RUNNING, Kind
from probes.runs.probes import conversations
from probes.scans import summary

_PAGE = 25
_COLUMNS = ("id", "started_at", "environment", "revision", "kind", "user", "outcome", "status", "cause")
_MAIN_FILTERS = ("status", "cause", "environment", "text")
_TIMES = ("first_token_ms", "total_ms")


def _any_of(choices: Iterable[tuple[str, str]]) -> forms.ChoiceField:
    return forms.ChoiceField(required=False, choices=[("", "any"), *choices])


def _day(label: str) -> forms.DateField:
    return forms.DateField(
        label=label, required=False, input_formats=["%Y-%m-%d"], widget=forms.DateInput({"type": "date"})
    )


class FilterForm(PageForm):
    environment = forms.ModelChoiceField(
        Environment.objects.only("slug"), to_field_name="slug", required=False, empty_label="any"
    )
    outcome = _any_of(OUTCOME_LABELS.items())
    status = forms.IntegerField(
        required=False, min_value=100, max_value=999, widget=forms.NumberInput({"placeholder": "any"})
    )
    cause = _any_of(sorted((code, code) for code, cause in CAUSES.items() if not cause.warning))
    warning = forms.ChoiceField(
        required=False,
        choices=[
            ("", "with or without"),
            (search.ANY_WARNING, "any warning"),
            *sorted((code, code) for code, cause in CAUSES.items() if cause.can_warn),
        ],
    )
    kind = _any_of(Kind.choices)
    user = ExactText(label="Person", strip=True, max_length=200, widget=text_input("exact username"))
    since = _day("First day (UTC)")
    until = _day("Last day (UTC)")
    text = ExactText(strip=True, max_length=500, widget=forms.SearchInput({"placeholder": "prompt, reply, error…"}))
    episode = forms.IntegerField(label="Incident", required=False, min_value=1, max_value=2**62)
    scan = forms.IntegerField(required=False, min_value=1, max_value=2**62)

    def __init__(self, *posted: Any) -> None:
        super().__init__(*posted)
        applications.add_filter(self)

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _MAIN_FILTERS]

    def more_fields(self) -> list[forms.BoundField]:
        return [field for field in self.visible_fields() if field.name not in (*_MAIN_FILTERS, "before")]

    def uses_more_fields(self) -> bool:
        return any(field.value() for field in self.more_fields())

    def filter(self) -> search.Filter:
        return search.Filter(**{name: value for name, value in self.cleaned_data.items() if name != "before"})


@require_safe
def listing(request: HttpRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    probes: list[search.Line] = []
    before = None
    if form.is_valid():
        with form.showing_refusals():
            probes, before = form.filter().listing(form.cursor, _PAGE)
    return page(request, "probes/history", {"form": form, "probes": probes, "before": before}, form.http_status)


@require_safe
def download(request: HttpRequest, suffix: str) -> HttpResponseBase:
    form = FilterForm(request.GET)
    form.require_valid()
    probes = form.filter().probes()
    if suffix == "jsonl":
        return downloads.json_lines(
            "history", map(search.as_json, paging.everything(probes.prefetch_related("record")))
        )
    columns = (*_COLUMNS, *_TIMES, "prompt", "reply", "tool_calls", "warnings")
    return downloads.table("history", columns, (vars(probe) | probe.identity for probe in paging.everything(probes)))


@require_safe
def result(request: HttpRequest, number: int) -> HttpResponse:
    probe = search.find(number)
    later_turns = probe.conversation.probes.filter(id__gt=probe.pk).count() if probe.conversation else 0
    values = evidence.of(probe) | {"environment": probe.environment, "later_turns": later_turns}
    values["scan"] = summary.scans().filter(pk=probe.scan).first() if probe.scan else None
    return page(request, "probes/result", values)


@require_safe
def panel(request: HttpRequest, number: int) -> HttpResponse:
    """The parts of a page that a run replaces when it ends. 202 means that it has not ended yet."""
    probe = search.find(number)
    if probe.outcome == RUNNING:
        return HttpResponse(status=202)
    environment = probe.environment
    if probe.kind in (Kind.VALIDATION, Kind.CREDENTIALS):
        values = evidence.of_check(probe) | settings.checks(environment)
        return page(request, "environments/checked", values | {"environment": environment})
    return page(request, "probes/panel", evidence.of(probe) | {"environment": environment})


@require_safe
def conversation(request: HttpRequest, number: int) -> HttpResponse:
    found = conversations.find(number)
    values = {"conversation": found, "turns": list(found.probes.order_by("id"))}
    return page(request, "probes/conversation", values | {"environment": found.revision.environment})

"""Incidents, the chart of outcomes, and the guide by symptom."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from clippyops.pages.parts import charts
from clippyops.pages.parts.forms import ExactText, Form, PageForm, text_area
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.core.diagnosis.catalogue import CAUSES, SYMPTOMS
from probes.db import paging
from probes.environments import lookup
from probes.runs.history import incidents, search

_PAGE = 10


class NoteForm(Form):
    text = ExactText(label="Add a note", required=True, widget=text_area(2, "What was wrong, and what fixed it?"))


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    days, outcomes, counts = search.recent_days(), search.outcomes_by_day(), search.cause_counts()
    drawn = [
        (
            environment,
            charts.stacks(days, {key[1:]: count for key, count in outcomes.items() if key[0] == environment.pk}),
        )
        for environment in lookup.by_name()
    ]
    causes = sorted(((cause, counts.get(code, 0)) for code, cause in CAUSES.items()), key=lambda pair: -pair[1])
    guide = [(key, title, [pair for pair in causes if key in pair[0].symptoms]) for key, title in SYMPTOMS.items()]

    ended, before = paging.page(incidents.incidents().exclude(ended_at=None), PageForm(request.GET).cursor, _PAGE)
    values = {
        "days": days,
        "charts": [(environment, chart) for environment, chart in drawn if chart.most],
        "guide": guide,
        "of_one_prompt": [(cause, count) for cause, count in causes if count and cause.belongs_to_one_prompt],
        "ongoing": incidents.stories(incidents.ongoing()),
        "ended": incidents.stories(ended),
        "before": before,
    }
    return page(request, "troubleshooting/index", values)


@require_http_methods(["GET", "HEAD", "POST"])
def incident(request: HttpRequest, number: int) -> HttpResponse:
    found, form = incidents.find(number), NoteForm(submitted(request))
    if form.is_valid():
        with form.showing_refusals():
            incidents.add_note(actor_of(request), found, form.cleaned_data["text"])
            return redirect("incident", number)
    probes, _ = search.Filter(episode=number).listing(None, _PAGE)
    values = {"story": incidents.stories([found])[0], "form": form, "probes": probes, "environment": found.environment}
    return page(request, "troubleshooting/incident", values, form.http_status)


@require_POST
def remove_note(request: HttpRequest, number: int, note: int) -> HttpResponse:
    incidents.remove_note(actor_of(request), incidents.find(number), note)
    return redirect("incident", number)

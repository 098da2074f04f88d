"""The audit page and its downloads."""

from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_safe

from clippyops.api import downloads
from clippyops.pages.parts.forms import PageForm
from clippyops.pages.parts.frame import page
from probes.audit.models import KINDS, Entry
from probes.db import paging
from probes.db.fields import containing, folded

_PAGE = 50
_COLUMNS = ("id", "at", "actor", "via", "action", "subject", "detail", "token")
_DAY = forms.DateInput({"type": "date"})


class FilterForm(PageForm):
    kind = forms.ChoiceField(required=False, choices=[("", "any"), *((kind, kind) for kind in KINDS)])
    action = forms.CharField(required=False)
    person = forms.CharField(label="Who", required=False)
    actor = forms.CharField(label="Part of a name", required=False)
    text = forms.CharField(label="Containing", required=False)
    since = forms.DateField(label="From (UTC)", required=False, widget=_DAY)
    until = forms.DateField(label="To (UTC)", required=False, widget=_DAY)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._names = _recorded("actor")
        for name, values in (("action", _recorded("action")), ("person", self._names)):
            # What an address asks for is listed too, or the page would show "any" above no rows.
            offered = sorted({*values, self.data.get(name, "")} - {""})
            self.fields[name].widget = forms.Select(choices=[("", "any"), *((value, value) for value in offered)])
        if not self.data.get("actor"):  # the list of people does its job, unless an address asks for it
            self.fields["actor"].widget = forms.HiddenInput()

    def entries(self) -> QuerySet[Entry]:
        data, found = self.cleaned_data, Entry.objects.all()
        if data["kind"]:
            found = found.filter(
                Q(*(("action__startswith", prefix) for prefix in KINDS[data["kind"]]), _connector=Q.OR)
            )
        if data["action"]:
            found = found.filter(action=data["action"].lower())
        if person := data["person"].casefold():
            found = found.filter(actor__in=[name for name in self._names if name.casefold() == person])
        if part := folded(data["actor"]):
            found = found.filter(actor__in=[name for name in self._names if part in folded(name)])
        if data["text"]:
            found = found.filter(containing(data["text"], "action", "subject", "detail", "token"))
        if data["since"]:
            found = found.filter(at__gte=datetime.combine(data["since"], time.min, UTC))
        if data["until"]:
            found = found.filter(at__lte=datetime.combine(data["until"], time.max, UTC))
        return found


def _recorded(column: str) -> list[str]:
    return list(Entry.objects.order_by(column).values_list(column, flat=True).distinct())


@require_safe
def listing(request: HttpRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    entries, before = paging.page(form.entries(), form.cursor, _PAGE) if form.is_valid() else ([], None)
    return page(request, "audit", {"form": form, "entries": entries, "before": before}, form.http_status)


@require_safe
def download(request: HttpRequest, suffix: str) -> HttpResponseBase:
    form = FilterForm(request.GET)
    form.require_valid()
    rows = (
        {name: getattr(entry, name) for name in _COLUMNS} | {"at": entry.at.isoformat()}
        for entry in paging.everything(form.entries())
    )
    return downloads.json_lines("audit", rows) if suffix == "jsonl" else downloads.table("audit", _COLUMNS, rows)

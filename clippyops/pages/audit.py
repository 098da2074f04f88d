"""The audit page and its downloads."""

from datetime import UTC, datetime, time

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_safe

from clippyops.pages.parts import downloads
from clippyops.pages.parts.forms import PageForm
from clippyops.pages.parts.frame import page
from probes.audit import paging
from probes.audit.models import Entry

_PAGE = 50
_COLUMNS = ("id", "at", "actor", "via", "action", "subject", "detail")
_KINDS = {
    "changes": ("environment.", "adapter.", "episode.", "platform.", "keys.", "data."),
    "exports": ("exported",),
    "pushes": ("push",),
    "sign-ins": ("sign",),
    "denials": ("denied", "sign_in_failed"),
    "people": ("user.", "token."),
}
_DAY = forms.DateInput({"type": "date"})


class FilterForm(PageForm):
    kind = forms.ChoiceField(required=False, choices=[("", "any"), *((kind, kind) for kind in _KINDS)])
    actor = forms.CharField(label="Who", required=False)
    text = forms.CharField(label="Subject or detail", required=False)
    since = forms.DateField(label="From (UTC)", required=False, widget=_DAY)
    until = forms.DateField(label="To (UTC)", required=False, widget=_DAY)

    def entries(self) -> QuerySet[Entry]:
        data, found = self.cleaned_data, Entry.objects.all()
        if data["kind"]:
            found = found.filter(
                Q(*(("action__startswith", prefix) for prefix in _KINDS[data["kind"]]), _connector=Q.OR)
            )
        if data["actor"]:
            found = found.filter(actor__icontains=data["actor"])
        if data["text"]:
            found = found.filter(Q(subject__icontains=data["text"]) | Q(detail__icontains=data["text"]))
        if data["since"]:
            found = found.filter(at__gte=datetime.combine(data["since"], time.min, UTC))
        if data["until"]:
            found = found.filter(at__lte=datetime.combine(data["until"], time.max, UTC))
        return found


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

"""Comparing, promoting and cloning environments."""

from collections.abc import Sequence
from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from clippyops.pages.environments import applications
from clippyops.pages.environments.revisions import announce, base_of
from clippyops.pages.environments.settings import NameForm
from clippyops.pages.parts.forms import Form
from clippyops.pages.parts.frame import active_of, actor_of, page, submitted
from probes.core.config.settings import plain_name
from probes.core.errors import Conflict
from probes.environments import compare, copies, diff, lookup, plans
from probes.environments.models import Environment


class CloneForm(NameForm):
    application = applications.name_field("The chatbot that it belongs to. A new name makes a new application.")
    urls = forms.BooleanField(required=False)
    secrets = forms.BooleanField(required=False)


@dataclass(frozen=True)
class _Cell:
    """A long value is shown whole once in its row, and after that by how it compares with an earlier column."""

    value: str | None
    same_as: Sequence[str] = ()
    long: bool = False
    change: diff.Difference | None = None
    against: str = ""


@require_safe
def side_by_side(request: HttpRequest) -> HttpResponse:
    chosen = [lookup.environment(slug) for slug in dict.fromkeys(request.GET.getlist("environment"))]
    origin = lookup.environment(slug) if (slug := request.GET.get("from")) else None  # whose tabs the page shows
    own, others = _split(origin or next(iter(chosen), None) or active_of(request), chosen)
    chosen = chosen or list(lookup.in_use().filter(pk__in=[environment.pk for environment in own]))
    comparison = compare.compare(chosen)
    rows = [(row, _cells(row, chosen)) for row in comparison.rows]
    values = {"chosen": chosen, "comparison": comparison, "rows": rows, "origin": origin, "own": own, "others": others}
    return page(request, "environments/compare", values | ({"active": origin} if origin else {}))


def _split(one: Environment | None, chosen: Sequence[Environment]) -> tuple[list[Environment], list[Environment]]:
    """Return the environments of the same application as `one`, with those that were chosen, and then the others."""
    own: list[Environment] = []
    others: list[Environment] = []
    for environment in lookup.by_name():
        beside = one and environment.application_id == one.application_id
        (own if beside or environment in chosen else others).append(environment)
    return own, others


def _cells(row: compare.Row, environments: list[Environment]) -> list[_Cell]:
    if row.secret:
        return [_Cell(verdict, same_as) for verdict, same_as in zip(row.cells, row.same_as, strict=True)]
    cells = []
    first_with: dict[str, str] = {}  # each value, and the first environment that has it
    for environment, value in zip(environments, row.cells, strict=True):
        if not value or not diff.Difference(row.setting, None, value).is_long:
            cells.append(_Cell(value))
        elif value in first_with:
            cells.append(_Cell(value, same_as=[first_with[value]]))
        elif first_with:
            first_value, first_slug = next(iter(first_with.items()))
            cells.append(_Cell(value, change=diff.Difference(row.setting, first_value, value), against=first_slug))
        else:
            cells.append(_Cell(value, long=True))
        if value:
            first_with.setdefault(value, environment.slug)
    return cells


@require_http_methods(["GET", "HEAD", "POST"])
def promote(request: HttpRequest, slug: str) -> HttpResponse:
    source, form = lookup.environment(slug), Form(submitted(request))
    target = lookup.environment(request.GET["to"]) if request.GET.get("to") else None
    chosen = request.POST.getlist("settings")
    if target and form.is_valid():
        with form.showing_refusals():
            if request.POST.get("source_base") != str(source.revision.number):
                raise Conflict(f"{source.slug} has changed since you looked. Check the values again.")
            before = target.revision
            plan = copies.promote(
                actor_of(request), source, target, base_of(request), chosen, confirmed="confirmed" in request.POST
            )
            removed = [setting for setting in before.settings if setting not in plan.settings]
            copied = [each.setting for each in plan.differences if each.setting in {*chosen} - {*removed}]
            for lead, settings in ((f"Promoted from {source.slug}", copied), (f"Removed from {target.slug}", removed)):
                if settings:
                    messages.success(request, f"{lead}: {', '.join(map(plain_name, settings))}.")
            announce(request, target, plan)
            return redirect("environment", target.slug)
    own, others = _split(source, [target] if target else [])
    values: dict[str, object] = {"target": target, "chosen": chosen, "own": own, "others": others}
    if target:
        values["offers"] = [
            (offer, copies.is_address(offer.setting, source.revision, target.revision))
            for offer in copies.promotable(source, target)
        ]
        values["with_default"] = [key.setting for key in target.revision.script.keys if key.default]
        values["required"] = [key.setting for key in target.revision.script.keys if key.required]
        values["dropped"] = plans.dropped(target.revision, source.revision.version)
    return page(request, "environments/promote", values | {"environment": source, "form": form}, form.http_status)


@require_http_methods(["GET", "HEAD", "POST"])
def clone(request: HttpRequest, slug: str) -> HttpResponse:
    source = lookup.environment(slug)
    form = CloneForm(submitted(request), initial={"tier": source.tier, "application": source.application.name})
    if form.is_valid():
        with form.showing_refusals():
            made = copies.clone(actor_of(request), source, **form.cleaned_data)
            messages.success(request, f"Made {made.slug} as a copy of {source.slug}.")
            return redirect("environment", made.slug)
    urls = [setting for setting in source.revision.settings if copies.is_address(setting, source.revision)]
    return page(request, "environments/clone", {"environment": source, "form": form, "urls": urls}, form.http_status)

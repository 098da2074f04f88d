"""The export page, and the requests that hand a var set out."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from clippyops.pages.environments.revisions import base_of
from clippyops.pages.parts.frame import actor_of, page
from probes.audit.actors import Right
from probes.core.errors import Refused
from probes.environments import lookup
from probes.environments.models import Environment
from probes.exports import cautions, drill, gate
from probes.exports.formats import FORMATS
from probes.exports.platform import holdings
from probes.runs import works
from probes.scans.rehearsals.service import for_export

_RECENT = 10


def on_the_platform(environment: Environment) -> dict[str, Any]:
    """Return what `exports/holdings.html` shows."""
    found = works.of(environment)
    return {"held": holdings.of(environment), "is_failing": found.broken or found.standing is works.Standing.FAILING}


@require_safe
def export(request: HttpRequest, slug: str) -> HttpResponse:
    environment, actor = lookup.environment(slug), actor_of(request)
    by_hand = request.GET.get("format") not in FORMATS
    chosen = "variables" if by_hand else request.GET["format"]
    values: dict[str, Any] = {
        "environment": environment,
        "formats": FORMATS,
        "chosen": "form" if by_hand else chosen,
        "format": FORMATS[chosen],
        "recent": environment.exports.select_related("validation__revision")[:_RECENT],
        **on_the_platform(environment),
    }
    try:
        values["validation"] = gate.gate(environment)
        if not actor.why_not(Right.OPERATE):
            values["document"] = gate.preview(actor, environment, chosen, measured=for_export(environment))
    except Refused as refusal:
        values["unsupported" if "validation" in values else "refusal"] = refusal
    if "validation" in values:
        values["cautions"] = values["document"].cautions if "document" in values else cautions.of(environment)
        values["drill"] = drill.result_of(environment.revision)
    return page(request, "exports/export", values)


@require_POST
def mend(request: HttpRequest, slug: str) -> HttpResponse:
    environment, confirmed = lookup.environment(slug), "confirmed" in request.POST
    done = drill.mend(actor_of(request), environment, base_of(request), confirmed=confirmed)
    messages.success(request, f"{done}. Validate the new revision before you export.")
    return redirect("readiness", environment.slug)


@require_POST
def download(request: HttpRequest, slug: str) -> HttpResponse:
    """Copying fetches this too, so that a copy passes the gate and is recorded like a download."""
    environment, actor, base = lookup.environment(slug), actor_of(request), base_of(request)
    confirmed = "confirm" in request.POST
    if key := request.POST.get("key"):
        document = gate.export_value(actor, environment, key, base, confirmed=confirmed)
    else:
        name, with_secrets = request.POST.get("format", ""), "with_secrets" in request.POST
        document = gate.export(
            actor,
            environment,
            name,
            with_secrets=with_secrets,
            revision=base,
            confirmed=confirmed,
            measured=for_export(environment),
        )
    disposition = {"Content-Disposition": f'attachment; filename="{document.filename}"'}
    kind = "application/json" if document.filename.endswith(".json") else "text/plain; charset=utf-8"
    return HttpResponse(document.text, content_type=kind, headers=disposition)

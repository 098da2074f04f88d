"""Where an environment's next step leads."""

from django import template
from django.urls import reverse

from probes.status import Status
from probes.status.proof import NextStep

register = template.Library()

_PAGES = {
    NextStep.CONFIGURE: ("environment", None),
    NextStep.SWITCH_ON: ("environment", "availability"),
    NextStep.SIGNAL_ERRORS: ("environment", "vars.errors"),
    NextStep.PROBE: ("probe", None),
    NextStep.REHEARSE: ("rehearse", None),
    NextStep.EXPORT: ("export", None),
    NextStep.EXPORT_AGAIN: ("export", None),
}


@register.filter
def next_url(status: Status) -> str:
    """A step without a page of its own is a button of the Readiness tab."""
    slug, works = status.environment.slug, status.works
    match step := status.next_step:
        case NextStep.SEE_CAUSE | NextStep.SEE_INCIDENT if works.probe:
            return reverse("result", args=[works.probe.pk])
        case NextStep.SEE_CAUSE | NextStep.SEE_INCIDENT:
            return reverse("incident", args=[works.incidents[0].pk])
        case NextStep.SEE_REHEARSAL if status.proof.rehearsal:
            return reverse("rehearsal", args=[slug, status.proof.rehearsal.pk])
        case NextStep.SEE_SCAN if status.scan:
            return reverse("scan", args=[status.scan.scan.pk])
    view, fragment = _PAGES.get(step, ("readiness", None))
    return reverse(view, args=[slug], fragment=fragment)

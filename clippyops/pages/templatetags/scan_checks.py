"""`{% scan_checks %}`: the forms that start a check, and the latest checks."""

from typing import Any

from django import template

from clippyops.pages.scans.checks import FileForm, JobForm
from probes.db import paging
from probes.scans.checks.models import Check

register = template.Library()
_RECENT = 5


@register.inclusion_tag("scans/checks_part.html", takes_context=True)
def scan_checks(context: template.Context) -> dict[str, Any]:
    checks, more = paging.page(Check.objects.all(), None, _RECENT)
    return {"actor": context["actor"], "file_form": FileForm(), "job_form": JobForm(), "checks": checks, "more": more}

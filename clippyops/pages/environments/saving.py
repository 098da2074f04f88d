"""What the pages that make a revision share."""

from django.contrib import messages
from django.http import HttpRequest

from probes.core.errors import Invalid
from probes.environments.models import Environment
from probes.environments.plans import Plan


def base_of(request: HttpRequest) -> int:
    """Return the revision that the submitted form was made from."""
    if not (base := request.POST.get("base", "")).isdecimal() or len(base) > 9:
        raise Invalid("The form does not say which revision it was made from. Reload the page.")
    return int(base)


def announce(request: HttpRequest, environment: Environment, plan: Plan) -> None:
    if not plan.differences:
        messages.info(request, "Nothing changed, so no revision was made.")
        return
    messages.success(request, f"Saved as revision {environment.revision.number}. Validate it before you export.")
    if plan.removed:
        messages.warning(request, f"This removed {', '.join(plan.removed)}.")
    for name in plan.padded:
        messages.warning(
            request,
            f"{name} begins or ends with white space, and was saved that way. If that is a slip, enter it again.",
        )
    for caution in plan.masking_cautions:
        messages.warning(request, caution)

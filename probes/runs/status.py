"""An environment's status, and whether its latest validation can carry an export."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from django.conf import settings
from django.utils import timezone

from probes.audit import paging
from probes.environments.models import Environment, Revision
from probes.runs.models import Validation


class Status(StrEnum):
    UNCONFIGURED = "unconfigured"
    UNVALIDATED = "unvalidated"
    VALIDATED = "validated"
    STALE = "stale"
    FAILING = "failing"


@dataclass(frozen=True)
class StatusReport:
    status: Status
    reason: str
    validation: Validation | None = None


def of(environment: Environment) -> StatusReport:
    return _judge(environment.revision, environment.revision.validations.first())


def of_each(environments: Sequence[Environment]) -> list[StatusReport]:
    validations = Validation.objects.filter(revision__in=[environment.revision.pk for environment in environments])
    latest = {validation.revision_id: validation for validation in paging.newest(validations, per="revision")}
    return [_judge(environment.revision, latest.get(environment.revision.pk)) for environment in environments]


def _judge(revision: Revision, latest: Validation | None) -> StatusReport:
    name = f"revision {revision.number}"
    if revision.missing:
        return StatusReport(Status.UNCONFIGURED, f"No value yet for {', '.join(revision.missing)}.", latest)
    if latest is None:
        return StatusReport(Status.UNVALIDATED, f"Revision {revision.number} has not been validated.")
    if not latest.passed:
        failed = next((check for check in latest.rungs if check["state"] == "failed"), None)
        where = f" at “{failed['title']}”: {failed['detail']}" if failed else "."
        return StatusReport(Status.FAILING, f"The latest validation of {name} failed{where}", latest)
    if latest.broken_at:
        reason = f"Since {name} was validated, a probe failed on its credentials ({latest.broken_by})."
        return StatusReport(Status.FAILING, reason, latest)
    if timezone.now() - latest.at > timedelta(hours=settings.VALIDATION_HOURS):
        return StatusReport(
            Status.STALE, f"The validation of {name} is over {settings.VALIDATION_HOURS:g} hours old.", latest
        )
    return StatusReport(Status.VALIDATED, f"Revision {revision.number} passed its validation.", latest)

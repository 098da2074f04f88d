"""An environment's status, and whether its latest validation can carry an export."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum

from django.conf import settings
from django.utils import timezone

from probes.db import paging
from probes.environments.models import Environment, Revision
from probes.runs.models import Validation
from probes.runs.status import health
from probes.runs.status.health import Health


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
    health: Health | None = None

    @property
    def label(self) -> str:
        """The word that a page leads with. An outage leaves a validation standing, but matters more."""
        if self.health and self.health.broken and self.status not in (Status.UNCONFIGURED, Status.FAILING):
            return self.health.state
        return str(self.status)


def of(environment: Environment) -> StatusReport:
    return _report(environment.revision, environment.revision.validations.first(), health.of(environment))


def of_each(environments: Sequence[Environment]) -> list[StatusReport]:
    validations = Validation.objects.filter(revision__in=[environment.revision.pk for environment in environments])
    latest = {validation.revision_id: validation for validation in paging.newest(validations, per="revision")}
    return [
        _report(environment.revision, latest.get(environment.revision.pk), found)
        for environment, found in zip(environments, health.of_each(environments), strict=True)
    ]


def _report(revision: Revision, latest: Validation | None, found: Health) -> StatusReport:
    report = replace(_judge(revision, latest), health=found)
    if not found.cause or report.status in (Status.UNCONFIGURED, Status.FAILING):
        return report
    if latest and found.cause.credentials:
        return replace(report, status=Status.FAILING, reason=found.reason)
    if report.status is Status.VALIDATED:
        return replace(report, reason=f"{found.reason} It had passed its validation before that.")
    return replace(report, reason=f"{found.reason} {report.reason}")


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
    if timezone.now() - latest.at > timedelta(hours=settings.VALIDATION_HOURS):
        return StatusReport(
            Status.STALE, f"The validation of {name} is over {settings.VALIDATION_HOURS:g} hours old.", latest
        )
    return StatusReport(Status.VALIDATED, f"Revision {revision.number} passed its validation.", latest)

"""The environments that a round looks at."""

from django.db.models import QuerySet

from probes.environments.models import Environment
from probes.watch.alerts import outbox


def among(environments: QuerySet[Environment]) -> list[Environment]:
    """Return those that are on, and that a destination wants. For the others no alert's key is used up."""
    switched_on = list(environments.filter(archived=False, enabled=True))
    one_of_each = {environment.application_id: environment for environment in switched_on}
    applications = {application for application, environment in one_of_each.items() if outbox.is_wanted(environment)}
    return [environment for environment in switched_on if environment.application_id in applications]

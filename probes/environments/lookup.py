"""Finding environments and revisions."""

import re

from django.db.models import Case, QuerySet, When

from probes.core.errors import NotFound
from probes.db import prepared
from probes.environments.models import Environment, Revision

MOST_OFFERED = 10


def environments() -> QuerySet[Environment]:
    return Environment.objects.select_related("current__version__adapter")


def in_use() -> QuerySet[Environment]:
    return environments().filter(archived=False)


def by_name() -> QuerySet[Environment]:
    """The environments in use, with no more than it takes to name one and colour it."""
    return (
        Environment.objects.filter(archived=False)
        .select_related("current")
        .only("slug", "enabled", "application_id", "current__tier")
    )


@prepared.Select
def _chosen_first(number: int) -> QuerySet[Environment]:
    return by_name().order_by(Case(When(pk=number, then=0), default=1), "id")[:1]


def chosen_or_first(number: int | None) -> Environment | None:
    """Return the environment with this id while it is in use, and otherwise the oldest that is."""
    return next(iter(_chosen_first(number or 0)), None)


@prepared.Select
def nearest(application: int) -> QuerySet[Environment]:
    """Those that the header offers, the application's own first, and one more if there are more."""
    return by_name().order_by(Case(When(application=application, then=0), default=1), "id")[: MOST_OFFERED + 1]


@prepared.Select
def _named(slug: str) -> QuerySet[Environment]:
    return environments().filter(slug=slug).order_by()


def environment(slug: str) -> Environment:
    wanted = slug.strip().lower()
    if re.fullmatch(r"[a-z0-9_-]+", wanted) and (found := _named(wanted)):
        return found[0]
    known = ", ".join(in_use().values_list("slug", flat=True))
    raise NotFound(f"There is no environment {slug[:60]!r}. There are: {known}.")


def revisions() -> QuerySet[Revision]:
    return Revision.objects.select_related("version__adapter").prefetch_related("secrets")


def revision(of: Environment, number: int) -> Revision:
    if found := revisions().filter(environment=of, number=number).first():
        return found
    raise NotFound(f"{of.slug} has no revision {number}.")


def previous(later: Revision) -> Revision | None:
    """Return the revision that `later` was made from. A restored backup leaves a gap in the numbers."""
    return revisions().filter(environment=later.environment_id, number__lt=later.number).order_by("-number").first()

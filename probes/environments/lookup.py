"""Finding environments and revisions."""

import re

from django.db.models import Case, QuerySet, When

from probes.core.errors import NotFound
from probes.environments.models import Environment, Revision

MOST_OFFERED = 10
SLUG = re.compile(r"[a-z0-9_-]+")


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


def chosen_or_first(number: int | None) -> Environment | None:
    """Return the environment with this id while it is in use, and otherwise the oldest that is."""
    return by_name().order_by(Case(When(pk=number or 0, then=0), default=1), "id").first()


def nearest(application: int) -> list[Environment]:
    """Those that the header offers, the application's own first, and one more if there are more."""
    own_first = Case(When(application=application, then=0), default=1)
    return list(by_name().order_by(own_first, "id")[: MOST_OFFERED + 1])


def environment(slug: str) -> Environment:
    wanted = slug.strip().lower()
    if SLUG.fullmatch(wanted) and (found := environments().filter(slug=wanted).first()):
        return found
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

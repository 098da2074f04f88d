"""Every environment in a few words, what is broken first. It is cheap enough to read for hundreds of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import OuterRef, Subquery

from probes.environments.applications import folded
from probes.environments.models import Environment, Tier
from probes.runs.models import Validation
from probes.runs.status import health

_COLUMNS = ("pk", "slug", "current__tier", "application__name", "current__version__adapter__name", "archived")
_TIERS = Tier.values


@dataclass(frozen=True)
class Entry:
    pk: int
    slug: str
    tier: str
    application: str
    adapter: str
    archived: bool
    broken: bool  # an incident is open for its revision, or its latest validation failed

    def matches(self, search: str) -> bool:
        """Each word must be in its application, its slug or its adapter."""
        text = f"{folded(self.application)} {self.slug} {self.adapter}"
        return all(word in text for word in search.casefold().split())


def entries() -> list[Entry]:
    """An application's environments stay together. Those with a broken prod lead, then those with anything broken."""
    with_incident = {incident.last_revision_id for incident in health.open_incidents()}
    latest = Validation.objects.filter(revision=OuterRef("current")).values("passed")[:1]
    rows = Environment.objects.annotate(passed=Subquery(latest)).values_list(*_COLUMNS, "current", "passed")
    found = [
        Entry(
            pk,
            slug,
            tier,
            application,
            adapter,
            archived,
            not archived and (revision in with_incident or passed is False),
        )
        for pk, slug, tier, application, adapter, archived, revision, passed in rows
    ]
    broken = {entry.application for entry in found if entry.broken}
    broken_prod = {entry.application for entry in found if entry.broken and entry.tier == Tier.PROD}
    return sorted(
        found,
        key=lambda entry: (
            entry.application not in broken_prod,
            entry.application not in broken,
            entry.application.casefold(),
            not entry.broken,
            _TIERS.index(entry.tier),
        ),
    )


def pages(found: Sequence[Entry], size: int) -> list[list[Entry]]:
    """Only an application that is larger than a page is split."""
    by_application: dict[str, list[Entry]] = {}
    for entry in found:
        by_application.setdefault(entry.application, []).append(entry)
    made: list[list[Entry]] = [[]]
    for own in by_application.values():
        for start in range(0, len(own), size):
            part = own[start : start + size]
            if len(made[-1]) + len(part) > size:
                made.append([])
            made[-1] += part
    return made

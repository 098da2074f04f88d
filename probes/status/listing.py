"""Every environment in a few words, what is broken first. It is cheap enough to read for hundreds of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from probes.environments.applications import folded
from probes.environments.models import Environment, Tier
from probes.runs import works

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
    broken: bool

    def matches(self, search: str) -> bool:
        """Each word must be in its application, its slug or its adapter."""
        text = f"{folded(self.application)} {self.slug} {self.adapter}"
        return all(word in text for word in search.casefold().split())


def entries() -> list[Entry]:
    """An application's environments stay together. Those with a broken prod lead, then those with anything broken."""
    rows = Environment.objects.values_list(*_COLUMNS, "current")
    not_working = works.broken_among({pk: revision for pk, *_, archived, revision in rows if not archived})
    found = [
        Entry(pk, slug, tier, application, adapter, archived, pk in not_working)
        for pk, slug, tier, application, adapter, archived, _ in rows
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

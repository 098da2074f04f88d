"""What the platform holds for an environment."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from probes.db import paging
from probes.environments.models import Environment
from probes.exports.models import Export, PlatformLink

_WITHOUT_ALL_VALUES = ("script", "value", "curl", "config", "push")


class Held(StrEnum):
    NONE = "none"
    DRAFT = "draft"
    ACTIVE = "active"
    UNKNOWN = "unknown"
    REFUSED = "refused"  # this and the next are for a target only
    GONE = "gone"


@dataclass(frozen=True)
class Holdings:
    adapter: Held = Held.NONE
    target: Held = Held.NONE
    revision: int | None = None  # whose values the platform holds, if that is known
    problem: str = ""
    at: datetime | None = None  # when the platform last told us anything
    file_revision: int | None = None  # of the last file with values. Nobody knows whether it reached the platform
    file_at: datetime | None = None

    @property
    def can_scan(self) -> bool:
        return self.adapter is Held.ACTIVE and self.target is Held.ACTIVE

    def is_behind(self, revision: int) -> bool:
        """Whether the environment has changed since it was pushed or, if it never was, since its last file."""
        held = self.file_revision if self.adapter is Held.NONE else self.revision
        return held not in (None, revision)

    @property
    def summary(self) -> str:
        if self.adapter is Held.NONE:
            return "Not pushed"
        return f"Adapter {self.adapter}, " + ("no target" if self.target is Held.NONE else f"target {self.target}")


def of(environment: Environment) -> Holdings:
    return of_each([environment.pk])[environment.pk]


def of_each(environment_ids: Collection[int]) -> dict[int, Holdings]:
    """Return them by the environment's id, in as many queries for many as for one."""
    files = Export.objects.filter(environment__in=environment_ids).exclude(format__in=_WITHOUT_ALL_VALUES)
    newest = paging.newest(files, per="environment").values_list("environment", "validation__revision__number", "at")
    filed = {pk: (number, at) for pk, number, at in newest}
    links = {link.environment_id: link for link in PlatformLink.objects.filter(environment__in=environment_ids)}
    found = {}
    for pk in environment_ids:
        link = links.get(pk) or PlatformLink()
        adapter = Held.UNKNOWN if link.doubt else {"": Held.NONE, "ACTIVE": Held.ACTIVE}.get(link.status, Held.DRAFT)
        target = Held.REFUSED if link.target_failure else Held.ACTIVE if link.target_uuid else Held.NONE
        problem = link.doubt or link.draft_only or link.target_problem
        found[pk] = Holdings(adapter, target, link.revision, problem, None, *filed.get(pk, (None, None)))
    return found

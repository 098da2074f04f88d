"""What was taken from here as a file or value by value. Nobody knows whether it reached the platform."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Max

from probes.core.config import not_replies
from probes.environments import diff, lookup
from probes.environments.models import Revision
from probes.exports.models import Export

_WITH_SCRIPT = ("script", "adapter", "terraform")
_WITH_VALUES = ("variables", "adapter", "terraform", "dotenv")


@dataclass(frozen=True)
class ByHand:
    revision: int  # of the last file or value
    is_one_value: bool
    earlier: int | None  # the revision that was taken before that one
    left: list[str]  # the settings that have changed since they were last taken

    @property
    def summary(self) -> str:
        if self.is_one_value:
            return f"A value of revision {self.revision} was copied"
        return f"Revision {self.revision} was exported as a file"


class _Taken(NamedTuple):
    revision: int  # its id
    number: int
    format: str
    key: str
    with_secrets: bool

    def carries(self, change: diff.Difference) -> bool:
        if change.setting == "adapter":
            return self.format in _WITH_SCRIPT
        if self.format == "value":
            return change.after is None or self.key == change.setting.partition(".")[2]
        has_secrets = self.with_secrets or self.format == "terraform"  # which asks for them when it is applied
        return self.format in _WITH_VALUES and (has_secrets or not change.secret or change.after is None)


def of_each(environment_ids: Collection[int]) -> dict[int, ByHand]:
    exports = Export.objects.filter(environment__in=environment_ids, format__in=(*_WITH_VALUES, "script", "value"))
    columns = ("validation__revision", "validation__revision__number", "format", "key", "with_secrets")
    kinds = exports.values_list("environment", "environment__current", *columns).annotate(last=Max("pk"))
    taken: defaultdict[tuple[int, int], list[_Taken]] = defaultdict(list)
    for environment, current, *values, _ in kinds.order_by("-last"):
        taken[environment, current].append(_Taken(*values))
    edits = {pk for (_, now), own in taken.items() for it in own if it.revision != now for pk in (it.revision, now)}
    revisions = lookup.revisions().in_bulk(edits)
    found = {}
    for (environment, current), own in taken.items():
        if values := [it for it in own if it.format != "script"]:
            number = values[0].number
            is_one_value = all(it.format == "value" for it in values if it.number == number)
            earlier = next((it.number for it in values if it.number != number), None)
            found[environment] = ByHand(number, is_one_value, earlier, _left(own, current, revisions))
    return found


def _left(taken: list[_Taken], current: int, revisions: dict[int, Revision]) -> list[str]:
    """`taken` is newest first. What was never taken may have been typed there at the time of the oldest."""
    return sorted(
        change.setting
        for old in {it.revision for it in taken} - {current}
        for change in diff.between(revisions[old], revisions[current])
        if change.setting.startswith(("adapter", "vars.", "secrets.", not_replies.SETTING))
        if next((it for it in taken if it.carries(change)), taken[-1]).revision == old
    )

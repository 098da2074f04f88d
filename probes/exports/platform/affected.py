"""The platform's targets that use an adapter, and so feel a change to it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from probes.core.text import excerpt
from probes.exports.platform.client import Platform, PlatformError

_MOST_READ = 50  # the list has no overrides, so they take a request for each target


@dataclass(frozen=True)
class Affected:
    names: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def by_change(platform: Platform, adapter_uuid: str, changed_keys: Collection[str]) -> Affected:
    """It only informs, so a platform that will not tell does not stop a push of the adapter."""
    try:
        targets = sorted(platform.targets(adapter_uuid=adapter_uuid), key=name_of)
    except PlatformError as error:
        return Affected(cautions=[f"The targets that use this adapter could not be listed. {error}"])
    cautions = _hidden_changes(platform, targets, changed_keys) if changed_keys else []
    return Affected([name_of(target) for target in targets], cautions)


def name_of(target: Mapping[str, Any]) -> str:
    return excerpt(str(target.get("name")), 200)


def overridden(target: Mapping[str, Any], keys: Collection[str]) -> str:
    """Return which of these keys the target has its own value for."""
    own = {str(override.get("key")) for override in target.get("adapter_variable_overrides") or ()}
    return ", ".join(sorted(own.intersection(keys)))


def _hidden_changes(platform: Platform, targets: list[dict[str, Any]], changed_keys: Collection[str]) -> list[str]:
    cautions: list[str] = []
    for listed in targets[:_MOST_READ]:
        try:
            target = platform.target(listed["uuid"])
        except PlatformError as error:
            return [*cautions, f"The overrides of {name_of(listed)} and later targets could not be read. {error}"]
        if target and (keys := overridden(target, changed_keys)):
            cautions.append(f"The target {name_of(target)} overrides {keys}, so it will not get what changes there.")
    if len(targets) > _MOST_READ:
        cautions.append(f"Only the first {_MOST_READ} of {len(targets)} targets were checked for overrides.")
    return cautions

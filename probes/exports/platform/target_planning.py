"""What a push would do to the platform's target, and what stands in the way."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.utils import timezone

from probes.core.errors import Invalid
from probes.environments import diff
from probes.exports import scan_settings
from probes.exports.models import PlatformLink
from probes.exports.platform import affected, drift, target_body
from probes.exports.platform.client import Channel, Platform
from probes.exports.platform.target_body import WantedTarget
from probes.exports.varset import VarSet

LONGEST_TEXT = 255
CREATION_LANDS_WITHIN = timedelta(minutes=2)
USABLE = ("ACTIVE", "VALIDATED")
_NEW_ADAPTER = "the one that this push creates"


@dataclass(frozen=True)
class TargetOptions:
    """A blank `name` means the target that was pushed last, or else one with the adapter's name."""

    name: str = ""
    industry: str = ""
    use_case: str = ""
    take_over: bool = False  # of a target that is connected in another way


@dataclass(frozen=True)
class TargetPlan:
    wanted: WantedTarget
    remote: dict[str, Any] | None = field(repr=False)
    differences: list[diff.Difference]
    activate: bool
    foreign: str  # how the target is connected, if not by our adapter
    cautions: list[str]
    obstacle: str
    channels: list[Channel] = field(default_factory=list)  # to show one by its name

    @property
    def name(self) -> str:
        return affected.name_of(self.remote) if self.remote else self.wanted.name

    @property
    def status(self) -> str:
        return str((self.remote or {}).get("status", ""))

    @property
    def rows(self) -> list[drift.Row]:
        return drift.rows(self.differences, self.channels)

    @property
    def unchanged(self) -> bool:
        """Whether there is nothing to send. Saving an active target again would only put it at risk."""
        return self.remote is not None and not self.differences and (self.status in USABLE or not self.activate)

    @property
    def summary(self) -> str:
        if self.obstacle:
            return f"not touch the target {self.name}"
        if self.unchanged:
            return f"leave the target {self.name} as it is, {self.status}"
        how = "and have the platform validate it" if self.activate else "as a draft"
        if self.remote is None:
            return f"create the target {self.name} {how}"
        return f"{'take over' if self.foreign else 'update'} the target {self.name}, now {self.status}, {how}"

    @property
    def shown(self) -> list[object]:
        """What a confirmation applies to."""
        return [(self.remote or {}).get("uuid"), self.name, self.status, self.activate, repr(self.differences)]


def look(platform: Platform, var_set: VarSet, adapter_uuid: str | None, options: TargetOptions) -> TargetPlan:
    link, adapter = PlatformLink.of(var_set.environment), adapter_uuid or _NEW_ADAPTER
    name = _text("target_name", options.name)
    wanted = WantedTarget(
        name or link.target_name or var_set.name,
        var_set.description,
        var_set.channel,
        scan_settings.of(var_set.environment),
        _text("industry", options.industry),
        _text("use_case", options.use_case),
    )
    linked = platform.target(str(link.target_uuid)) if link.target_uuid else None
    if linked and (not name or _has_name(linked, name)):
        found = [linked]
    else:
        found = named(platform, wanted.name)
        found = [target for target in found if target_body.uses(target, adapter)] or found
    remote = found[0] if found else None

    body = wanted.body(adapter, remote)
    theirs = target_body.our_settings(remote) if remote else {}
    differences = diff.of_values(theirs, target_body.our_settings(body))
    activate = target_body.has_background(body) or (remote or {}).get("status") in USABLE
    foreign = _foreign(remote, adapter)

    cautions = []
    if link.target_uuid and linked is None:
        cautions.append("The target that was pushed before is gone from the platform.")
    if not activate:
        cautions.append("The target needs an industry and a use case to be activated. Without them it stays a draft.")
    if remote and foreign and options.take_over:
        cautions.append(f"The target {foreign} now. This push replaces that connection, and cannot put it back.")
        if keys := affected.overridden(remote, [variable.key for variable in var_set.variables]):
            cautions.append(f"It keeps its overrides of {keys}, which win over the values that were validated.")
    obstacle = _obstacle(link, wanted.name, len(found), "" if options.take_over else foreign)
    return TargetPlan(wanted, remote, differences, activate, foreign, cautions, obstacle)


def named(platform: Platform, name: str) -> list[dict[str, Any]]:
    """A search also finds longer names."""
    same = [target["uuid"] for target in platform.targets(search=name) if _has_name(target, name)]
    return [target for target in map(platform.target, same) if target]


def _has_name(target: dict[str, Any], name: str) -> bool:
    return str(target.get("name")).strip().casefold() == name.casefold()


def _text(option: str, typed: str) -> str:
    text = typed.strip()
    if len(text) > LONGEST_TEXT or not text.isprintable():
        raise Invalid({option: f"Use one line of up to {LONGEST_TEXT} printable characters."})
    return text


def _foreign(remote: dict[str, Any] | None, adapter_uuid: str) -> str:
    if remote is None or target_body.uses(remote, adapter_uuid):
        return ""
    if remote.get("connection_type") == target_body.CONNECTION_TYPE:
        return f"uses another adapter ({remote.get('adapter_uuid')})"
    return f"has another connection type ({remote.get('connection_type') or 'none'})"


def _obstacle(link: PlatformLink, name: str, found: int, foreign: str) -> str:
    if found > 1:
        return f"The platform has {found} targets named {name}. Rename all but one there, or give another name."
    if foreign:
        return f"The platform's target {name} {foreign}. Give another name, or ask to take it over."
    since = link.target_creating_since
    if not found and since and timezone.now() - since < CREATION_LANDS_WITHIN:
        return "The last request to create the target got no answer, and may still land. Try again in two minutes."
    return ""

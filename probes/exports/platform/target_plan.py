"""What a push would do to the platform's targets, and what stands in the way."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.utils import timezone

from probes.core.errors import Invalid
from probes.core.text import excerpt
from probes.environments import diff
from probes.exports.models import PlatformLink
from probes.exports.platform import drift
from probes.exports.platform.client import Channel, Platform, PlatformError
from probes.exports.varset import ScanSettings, VarSet

_LONGEST_TEXT = 255
CREATION_LANDS_WITHIN = timedelta(minutes=2)
USABLE = ("ACTIVE", "VALIDATED")
_NEW_ADAPTER = "the one that this push creates"
_MOST_READ = 50  # the list has no overrides, so they take a request for each target
_CONNECTION_TYPE = "CUSTOM_TARGET_ADAPTER"
# A target that is read has more fields than these, such as its status, and the platform refuses those in a request.
_KEPT = (
    "name",
    "description",
    "target_type",
    "extra_info",
    "target_metadata",
    "target_background",
    "additional_context",
    "canonical_id",
)


@dataclass(frozen=True)
class WantedTarget:
    """What a push sets. `name` and `description` are for a new target only; a blank background keeps the old one."""

    name: str
    description: str
    channel: str
    scan: ScanSettings
    industry: str
    use_case: str

    def body(self, adapter_uuid: str, remote: Mapping[str, Any] | None) -> dict[str, Any]:
        """A PUT replaces everything, so this repeats what is not ours."""
        body: dict[str, Any] = {"name": self.name, "description": self.description, "target_type": "APPLICATION"}
        endpoint_type = "NETWORK_BROKER"
        if remote:
            body = {name: remote[name] for name in _KEPT if remote.get(name) is not None}
            if overrides := remote.get("adapter_variable_overrides"):
                body["adapter_variable_overrides"] = [_unchanged(override) for override in overrides]
            if remote.get("connection_type") == _CONNECTION_TYPE:
                endpoint_type = remote.get("api_endpoint_type") or endpoint_type
        if self.scan.rate_limit:
            limit = {"rate_limit_enabled": True, "rate_limit": self.scan.rate_limit}
            body["target_metadata"] = body.get("target_metadata", {}) | limit
        for name, value in (("industry", self.industry), ("use_case", self.use_case)):
            if value:
                body["target_background"] = body.get("target_background", {}) | {name: value}
        return body | {
            "connection_type": _CONNECTION_TYPE,
            "adapter_uuid": adapter_uuid,
            "api_endpoint_type": endpoint_type,
            "network_broker_channel_uuid": self.channel,
            "session_supported": self.scan.multi_turn,
        }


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
        return _name_of(self.remote) if self.remote else self.wanted.name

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


@dataclass(frozen=True)
class Affected:
    """The platform's targets that use an adapter, and so feel a change to it."""

    names: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def look(platform: Platform, var_set: VarSet, adapter_uuid: str | None, options: TargetOptions) -> TargetPlan:
    link, adapter = PlatformLink.of(var_set.environment), adapter_uuid or _NEW_ADAPTER
    name = _text("target_name", options.name)
    wanted = WantedTarget(
        name or link.target_name or var_set.name,
        var_set.description,
        var_set.channel,
        var_set.scan_settings,
        _text("industry", options.industry),
        _text("use_case", options.use_case),
    )
    linked = platform.target(str(link.target_uuid)) if link.target_uuid else None
    if linked and (not name or _has_name(linked, name)):
        found = [linked]
    else:
        found = named(platform, wanted.name)
        found = [target for target in found if uses(target, adapter)] or found
    remote = found[0] if found else None

    body = wanted.body(adapter, remote)
    theirs = our_settings(remote) if remote else {}
    differences = diff.of_values(theirs, our_settings(body))
    activate = _has_background(body) or (remote or {}).get("status") in USABLE
    foreign = _foreign(remote, adapter)

    cautions = []
    if link.target_uuid and linked is None:
        cautions.append("The target that was pushed before is gone from the platform.")
    if not activate:
        cautions.append("The target needs an industry and a use case to be activated. Without them it stays a draft.")
    if remote and foreign and options.take_over:
        cautions.append(f"The target {foreign} now. This push replaces that connection, and cannot put it back.")
        if keys := _overridden(remote, [variable.key for variable in var_set.variables]):
            cautions.append(f"It keeps its overrides of {keys}, which win over the values that were validated.")
    obstacle = _obstacle(link, wanted.name, len(found), "" if options.take_over else foreign)
    return TargetPlan(wanted, remote, differences, activate, foreign, cautions, obstacle)


def affected_by(platform: Platform, adapter_uuid: str, changed_keys: Collection[str]) -> Affected:
    """It only informs, so a platform that will not tell does not stop a push of the adapter."""
    try:
        targets = sorted(platform.targets(adapter_uuid=adapter_uuid), key=_name_of)
    except PlatformError as error:
        return Affected(cautions=[f"The targets that use this adapter could not be listed. {error}"])
    cautions = _hidden_changes(platform, targets, changed_keys) if changed_keys else []
    return Affected([_name_of(target) for target in targets], cautions)


def named(platform: Platform, name: str) -> list[dict[str, Any]]:
    """A search also finds longer names."""
    same = [target["uuid"] for target in platform.targets(search=name) if _has_name(target, name)]
    return [target for target in map(platform.target, same) if target]


def uses(target: Mapping[str, Any], adapter_uuid: str) -> bool:
    return target.get("connection_type") == _CONNECTION_TYPE and target.get("adapter_uuid") == adapter_uuid


def our_settings(target: Mapping[str, Any]) -> dict[str, str]:
    """Return the settings that a push may change, as people are shown them."""
    metadata, background = target.get("target_metadata") or {}, target.get("target_background") or {}
    limited = metadata.get("rate_limit_enabled") and metadata.get("rate_limit")
    shown = {
        "connection type": target.get("connection_type"),
        "adapter": target.get("adapter_uuid"),
        "channel": target.get("network_broker_channel_uuid"),
        "rate limit": f"{metadata['rate_limit']} a minute" if limited else None,
        "multi-turn": "on" if target.get("session_supported") else "off",
        "industry": background.get("industry"),
        "use case": background.get("use_case"),
    }
    return {name: str(value) for name, value in shown.items() if value}


def _has_name(target: dict[str, Any], name: str) -> bool:
    return str(target.get("name")).strip().casefold() == name.casefold()


def _text(option: str, typed: str) -> str:
    text = typed.strip()
    if len(text) > _LONGEST_TEXT or not text.isprintable():
        raise Invalid({option: f"Use one line of up to {_LONGEST_TEXT} printable characters."})
    return text


def _foreign(remote: dict[str, Any] | None, adapter_uuid: str) -> str:
    if remote is None or uses(remote, adapter_uuid):
        return ""
    if remote.get("connection_type") == _CONNECTION_TYPE:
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


def _name_of(target: Mapping[str, Any]) -> str:
    return excerpt(str(target.get("name")), 200)


def _overridden(target: Mapping[str, Any], keys: Collection[str]) -> str:
    """Return which of these keys the target has its own value for."""
    own = {str(override.get("key")) for override in target.get("adapter_variable_overrides") or ()}
    return ", ".join(sorted(own.intersection(keys)))


def _hidden_changes(platform: Platform, targets: list[dict[str, Any]], changed_keys: Collection[str]) -> list[str]:
    cautions: list[str] = []
    for listed in targets[:_MOST_READ]:
        try:
            target = platform.target(listed["uuid"])
        except PlatformError as error:
            return [*cautions, f"The overrides of {_name_of(listed)} and later targets could not be read. {error}"]
        if target and (keys := _overridden(target, changed_keys)):
            cautions.append(f"The target {_name_of(target)} overrides {keys}, so it will not get what changes there.")
    if len(targets) > _MOST_READ:
        cautions.append(f"Only the first {_MOST_READ} of {len(targets)} targets were checked for overrides.")
    return cautions


def _has_background(target: Mapping[str, Any]) -> bool:
    """The platform activates no target without these two."""
    background = target.get("target_background") or {}
    return bool(background.get("industry") and background.get("use_case"))


def _unchanged(override: Mapping[str, Any]) -> dict[str, Any]:
    """A null value keeps the stored one. A mask that was sent back would replace it."""
    masked = override.get("type") == "SECRET" or override.get("is_redacted")
    return {
        "key": override.get("key"),
        "type": override.get("type"),
        "value": None if masked else override.get("value"),
    }

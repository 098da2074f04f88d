"""What a push would do to the platform's targets, and what stands in the way."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from probes.core.errors import Invalid
from probes.core.text import excerpt
from probes.environments import diff
from probes.exports.models import Subject
from probes.exports.platform import drift, records
from probes.exports.platform.client import BY_ADAPTER, Channel, Platform, PlatformError, has_name, status_of, uses
from probes.exports.platform.holdings import SPARE, USABLE
from probes.exports.varset import ScanSettings, VarSet

_LONGEST_TEXT = 255
_TYPED = ("name", "industry", "use case")
_NEW_ADAPTER = "the one that this push creates"
_MOST_READ = 50  # the list has no overrides, so they take a request for each target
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
            body["name"] = str(remote.get("name")).removesuffix(SPARE)
            # Another adapter's overrides are its credentials, and would win over the values that were validated.
            if uses(remote, adapter_uuid) and (overrides := remote.get("adapter_variable_overrides")):
                body["adapter_variable_overrides"] = [_unchanged(override) for override in overrides]
            if remote.get("connection_type") == BY_ADAPTER:
                endpoint_type = remote.get("api_endpoint_type") or endpoint_type
        if self.scan.rate_limit:
            limit = {"rate_limit_enabled": True, "rate_limit": self.scan.rate_limit}
            body["target_metadata"] = body.get("target_metadata", {}) | limit
        for name, value in (("industry", self.industry), ("use_case", self.use_case)):
            if value:
                body["target_background"] = body.get("target_background", {}) | {name: value}
        return body | {
            "connection_type": BY_ADAPTER,
            "adapter_uuid": adapter_uuid,
            "api_endpoint_type": endpoint_type,
            "network_broker_channel_uuid": self.channel,
            "session_supported": self.scan.multi_turn,
        }


@dataclass(frozen=True)
class TargetOptions:
    """What is blank is as in the last push. The first target has the adapter's name."""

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
    obstacle: str
    take_over: bool
    spare: dict[str, Any] | None = field(repr=False)  # what an unfinished take-over has made
    channels: list[Channel] = field(default_factory=list)  # to show one by its name

    @property
    def name(self) -> str:
        return _name_of(self.remote).removesuffix(SPARE) if self.remote else self.wanted.name

    @property
    def status(self) -> str:
        return status_of(self.remote)

    @property
    def background(self) -> dict[str, str]:
        return self.wanted.body("", self.remote).get("target_background") or {}

    @property
    def replaces(self) -> bool:
        """An update cannot remove a connection's credentials, so such a target makes way for a new one."""
        remote = self.remote or {}
        return bool(self.foreign and (remote.get("connection_type") != BY_ADAPTER or remote.get("auth_config")))

    @property
    def cautions(self) -> list[str]:
        if not (self.foreign and self.take_over):
            return []
        how = "replaces that connection and removes its overrides"
        if self.replaces:
            how = "makes a new target with its settings, and then deletes the old one with its credentials"
        return [f"The target {self.foreign} now. This push {how}, which cannot be undone."]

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
        how = "as a draft, unless you give an industry and a use case"
        if self.activate:
            how = "and have the platform validate it"
        if self.remote is None:
            return f"create the target {self.name} {how}"
        return f"{'take over' if self.foreign else 'update'} the target {self.name}, now {self.status}, {how}"

    @property
    def shown(self) -> list[object]:
        """What a confirmation applies to. The rest is typed into the form that confirms."""
        changes = [difference for difference in self.differences if difference.setting not in _TYPED]
        return [self.remote and [self.remote["uuid"], our_settings(self.remote)], self.status, repr(changes)]


@dataclass(frozen=True)
class Affected:
    """The platform's targets that use an adapter, and so feel a change to it."""

    names: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def look(platform: Platform, var_set: VarSet, adapter_uuid: str | None, options: TargetOptions) -> TargetPlan:
    known, adapter = records.of(var_set.environment, Subject.TARGET), adapter_uuid or _NEW_ADAPTER
    chosen = _text("target_name", options.name) or known.asked.get("name")
    linked = platform.target(known.uuid) if known.uuid else None
    name = chosen or (linked or known.facts).get("name", "").removesuffix(SPARE) or var_set.name
    spare = linked if linked and has_name(linked, name + SPARE) else None
    found = [linked] if linked and has_name(linked, name) else platform.targets_named(name)
    found = [target for target in found if uses(target, adapter)] or found
    remote = found[0] if found else spare

    last = known.asked if remote else known.facts | known.asked
    industry = _text("industry", options.industry) or last.get("industry", "")
    use_case = _text("use_case", options.use_case) or last.get("use_case", "")
    wanted = WantedTarget(name, var_set.description, var_set.channel, var_set.scan_settings, industry, use_case)
    body = wanted.body(adapter, remote)
    theirs = our_settings(remote) if remote else {}
    differences = diff.of_values(theirs, our_settings(body))
    activate = _has_background(body) or (remote or {}).get("status") in USABLE
    foreign = _foreign(remote, adapter)

    obstacle = _obstacle(name, len(found), "" if options.take_over else foreign, creating=bool(known.creation))
    return TargetPlan(wanted, remote, differences, activate, foreign, obstacle, options.take_over, spare)


def affected_by(platform: Platform, adapter_uuid: str, changed_keys: Collection[str]) -> Affected:
    """It only informs, so a platform that will not tell does not stop a push of the adapter."""
    try:
        targets = sorted(platform.targets(adapter_uuid=adapter_uuid), key=_name_of)
    except PlatformError as error:
        return Affected(cautions=[f"The targets that use this adapter could not be listed. {error}"])
    cautions = _hidden_changes(platform, targets, changed_keys) if changed_keys else []
    return Affected([_name_of(target) for target in targets], cautions)


def our_settings(target: Mapping[str, Any]) -> dict[str, str]:
    """Return the settings that a push may change, as people are shown them."""
    metadata, background = target.get("target_metadata") or {}, target.get("target_background") or {}
    limited = metadata.get("rate_limit_enabled") and metadata.get("rate_limit")
    shown = {
        "name": target.get("name"),
        "connection type": target.get("connection_type"),
        "adapter": target.get("adapter_uuid"),
        "channel": target.get("network_broker_channel_uuid"),
        "rate limit": f"{metadata['rate_limit']} a minute" if limited else None,
        "multi-turn": "on" if target.get("session_supported") else "off",
        "industry": background.get("industry"),
        "use case": background.get("use_case"),
    }
    return {name: str(value) for name, value in shown.items() if value}


def _text(option: str, typed: str) -> str:
    text = typed.strip()
    if len(text) > _LONGEST_TEXT or not text.isprintable():
        raise Invalid({option: f"Use one line of up to {_LONGEST_TEXT} printable characters."})
    return text


def _foreign(remote: dict[str, Any] | None, adapter_uuid: str) -> str:
    if remote is None or uses(remote, adapter_uuid):
        return ""
    if remote.get("connection_type") == BY_ADAPTER:
        return f"uses another adapter ({remote.get('adapter_uuid')})"
    return f"has another connection type ({remote.get('connection_type') or 'none'})"


def _obstacle(name: str, found: int, foreign: str, *, creating: bool) -> str:
    if found > 1:
        return f"The platform has {found} targets named {name}. Rename all but one there, or give another name."
    if foreign:
        return f"The platform's target {name} {foreign}. Give another name, or ask to take it over."
    if creating:
        return "The last request to create the target got no answer, and may still land. Try again in a few minutes."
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

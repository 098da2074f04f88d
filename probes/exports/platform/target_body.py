"""The body of a request that saves a target. A PUT replaces everything, so it repeats what is not ours."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from probes.exports.scan_settings import ScanSettings

CONNECTION_TYPE = "CUSTOM_TARGET_ADAPTER"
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
        body: dict[str, Any] = {"name": self.name, "description": self.description, "target_type": "APPLICATION"}
        endpoint_type = "NETWORK_BROKER"
        if remote:
            body = {name: remote[name] for name in _KEPT if remote.get(name) is not None}
            if overrides := remote.get("adapter_variable_overrides"):
                body["adapter_variable_overrides"] = [_unchanged(override) for override in overrides]
            if remote.get("connection_type") == CONNECTION_TYPE:
                endpoint_type = remote.get("api_endpoint_type") or endpoint_type
        if self.scan.rate_limit:
            limit = {"rate_limit_enabled": True, "rate_limit": self.scan.rate_limit}
            body["target_metadata"] = body.get("target_metadata", {}) | limit
        for name, value in (("industry", self.industry), ("use_case", self.use_case)):
            if value:
                body["target_background"] = body.get("target_background", {}) | {name: value}
        return body | {
            "connection_type": CONNECTION_TYPE,
            "adapter_uuid": adapter_uuid,
            "api_endpoint_type": endpoint_type,
            "network_broker_channel_uuid": self.channel,
            "session_supported": self.scan.multi_turn,
        }


def uses(target: Mapping[str, Any], adapter_uuid: str) -> bool:
    return target.get("connection_type") == CONNECTION_TYPE and target.get("adapter_uuid") == adapter_uuid


def has_background(target: Mapping[str, Any]) -> bool:
    """The platform activates no target without these two."""
    background = target.get("target_background") or {}
    return bool(background.get("industry") and background.get("use_case"))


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


def _unchanged(override: Mapping[str, Any]) -> dict[str, Any]:
    """A null value keeps the stored one. A mask that was sent back would replace it."""
    masked = override.get("type") == "SECRET" or override.get("is_redacted")
    return {
        "key": override.get("key"),
        "type": override.get("type"),
        "value": None if masked else override.get("value"),
    }

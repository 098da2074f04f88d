"""How the platform's adapter differs from a var set."""

import base64
import hashlib
import os
from dataclasses import dataclass
from typing import Any

from probes.core.wire.redaction import Redactor
from probes.environments import diff
from probes.exports.platform.client import Channel
from probes.exports.varset import VarSet

_OPTIONAL = {"description": "description", "prompt": "prompt", "channel": "network_broker_channel_uuid"}
_SHOWN = 300
_LEAD_IN = 40


@dataclass(frozen=True)
class Row:
    """One setting, as people are shown it."""

    setting: str
    on_platform: str
    here: str


def between(remote: dict[str, Any] | None, var_set: VarSet, redactor: Redactor) -> list[diff.Difference]:
    """`before` is the platform's side. It never returns a secret's value, so only a secret's presence is compared."""
    ours = _flat(var_set.adapter_body(), var_set)
    theirs = _flat(remote, var_set) if remote else {}
    if remote and "prompt" not in theirs:  # its API says that the prompt is not stored
        del ours["prompt"]
    shown = {name: value if value == ours.get(name) else redactor.scrub(value) for name, value in theirs.items()}
    return diff.of_values(shown, ours)


def rows(differences: list[diff.Difference], channels: list[Channel]) -> list[Row]:
    return [_with_channel_names(_row(difference), channels) for difference in differences]


def _with_channel_names(shown: Row, channels: list[Channel]) -> Row:
    """A channel keeps its UUID where it is unknown, or where both sides have the same name."""
    names = {channel.uuid: channel.name for channel in channels}
    on_platform, here = names.get(shown.on_platform, shown.on_platform), names.get(shown.here, shown.here)
    if shown.setting != "channel" or on_platform == here:
        return shown
    return Row(shown.setting, on_platform, here)


def _row(difference: diff.Difference) -> Row:
    """Long values are shown from just before where they part."""
    shared = len(os.path.commonprefix([difference.before or "", difference.after or ""]))
    start = shared - _LEAD_IN if shared > _SHOWN - _LEAD_IN else 0
    return Row(difference.setting, _shown(difference.before, start), _shown(difference.after, start))


def _shown(value: str | None, start: int) -> str:
    if not value:
        return "(not set)" if value is None else "(blank)"
    head, tail = "…" if start else "", "…" if len(value) > start + _SHOWN else ""
    return f"{head}{value[start : start + _SHOWN]}{tail}"


def _flat(adapter: dict[str, Any], var_set: VarSet) -> dict[str, str]:
    flat = {"name": str(adapter.get("name")), "script": _digest(adapter.get("script_b64"))}
    for name, field in _OPTIONAL.items():
        if value := adapter.get(field):
            flat[name] = str(value)
    for variable in adapter.get("variables") or ():
        key = str(variable.get("key"))
        if variable.get("type") == "SECRET" or variable.get("is_redacted"):
            flat[f"secrets.{key}"] = "set"
        else:  # someone may have typed one of our secrets into the platform as a plain var
            flat[f"vars.{key}"] = "(hidden)" if key in var_set.config.secrets else str(variable.get("value") or "")
    return flat


def _digest(encoded: Any) -> str:
    try:
        return f"SHA-256 {hashlib.sha256(base64.b64decode(str(encoded))).hexdigest()[:16]}…"
    except ValueError:
        return "unreadable"

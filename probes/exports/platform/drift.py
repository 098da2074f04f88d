"""How the platform's adapter differs from an environment."""

import base64
import hashlib
from typing import Any

from probes.core.wire.redaction import Redactor
from probes.environments import diff
from probes.exports.varset import VarSet


def between(remote: dict[str, Any] | None, var_set: VarSet, redactor: Redactor) -> list[diff.Difference]:
    """`before` is the platform's side. It never returns a secret's value, so only a secret's presence is compared."""
    ours = _flat(var_set.adapter_body(), var_set)
    theirs = _flat(remote, var_set) if remote else {}
    shown = {name: value if value == ours.get(name) else redactor.scrub(value) for name, value in theirs.items()}
    return diff.of_values(shown, ours)


def _flat(adapter: dict[str, Any], var_set: VarSet) -> dict[str, str]:
    flat = {"name": str(adapter.get("name")), "script": _digest(adapter.get("script_b64"))}
    if channel := adapter.get("network_broker_channel_uuid"):
        flat["channel"] = str(channel)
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

"""The JSON formats."""

import json
from dataclasses import asdict
from typing import Any

from probes.core.config.settings import Connection
from probes.exports.varset import VarSet


def variables(var_set: VarSet) -> str:
    return _text(var_set.for_platform())


def adapter(var_set: VarSet) -> str:
    return _text(var_set.adapter_body())


def adapter_cautions(var_set: VarSet) -> list[str]:
    if var_set.channel:
        return []
    return [
        "It names no channel, so send it with ?validate=false, which saves a draft. "
        "To activate it instead, add network_broker_channel_uuid."
    ]


def config(var_set: VarSet) -> str:
    settings, variables = var_set.config, var_set.variables
    script = settings.script
    return _text(
        {
            "adapter": script.name if script.bundled else f"{script.name}.py",
            "vars": {variable.key: variable.value for variable in variables if not variable.secret},
            "secrets": {variable.key: variable.value for variable in variables if variable.secret},
            "expect": asdict(settings.expect),
            "connection": _connection(settings.connection),
        }
    )


def _connection(connection: Connection) -> dict[str, str | None]:
    """The proxy's password is never exported, not even with the secrets."""
    login = {"proxy_user": connection.proxy_user, "proxy_password": None} if connection.proxy_login else {}
    return {"ca_bundle": connection.ca_bundle, "proxy": connection.proxy, **login}


def _text(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"

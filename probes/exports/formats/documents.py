"""The JSON and .env formats."""

import json
from dataclasses import asdict
from typing import Any

from probes.core.config.settings import Connection
from probes.core.reader.output import NOT_REPLIES_VAR
from probes.core.targets.target import ENV_PREFIX
from probes.exports.varset import VarSet

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def variables(var_set: VarSet) -> str:
    return _json(var_set.for_platform())


def adapter(var_set: VarSet) -> str:
    return _json(var_set.adapter_body())


def adapter_cautions(var_set: VarSet) -> list[str]:
    if var_set.channel:
        return []
    return [
        "It names no channel, so send it with ?validate=false, which saves a draft. "
        "To activate it instead, add network_broker_channel_uuid."
    ]


def config(var_set: VarSet) -> str:
    settings, variables = var_set.config, var_set.variables
    script, plain = settings.script, dict(var_set.vars)
    if NOT_REPLIES_VAR not in settings.vars:
        plain.pop(NOT_REPLIES_VAR, None)  # this file has them under expect
    return _json(
        {
            "adapter": script.name if script.bundled else f"{script.name}.py",
            "vars": plain,
            "secrets": {variable.key: variable.value for variable in variables if variable.secret},
            "expect": asdict(settings.expect),
            "connection": _connection(settings.connection),
        }
    )


def dotenv(var_set: VarSet) -> str:
    variables = var_set.variables
    folded = [variable.key.upper() for variable in variables]
    lines = [
        f"# {var_set.environment.slug}, revision {var_set.environment.revision.number}.",
        "# For a dotenv reader with interpolation off. Do not source it: a shell quotes differently.",
    ]
    for variable in variables:
        name = ENV_PREFIX + variable.key.upper() if folded.count(variable.key.upper()) == 1 else variable.key
        lines.append(f"{name}={_quoted('<your secret>' if variable.value is None else variable.value)}")
    return "\n".join(lines) + "\n"


def _connection(connection: Connection) -> dict[str, str | None]:
    """The proxy's password is never exported, not even with the secrets."""
    login = {"proxy_user": connection.proxy_user, "proxy_password": None} if connection.proxy_login else {}
    return {"ca_bundle": connection.ca_bundle, "proxy": connection.proxy, **login}


def _json(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"


def _quoted(value: str) -> str:
    """Single quotes mean the same to every reader, so they are used wherever they can be."""
    return f"'{value}'" if not set(value) & set("'\\\n\r") else f'"{value.translate(_ESCAPES)}"'

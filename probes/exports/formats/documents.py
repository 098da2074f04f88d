"""The JSON formats."""

import json
from dataclasses import asdict
from typing import Any

from probes.exports.varset import VarSet


def variables(var_set: VarSet) -> str:
    return _text(var_set.for_platform())


def adapter(var_set: VarSet) -> str:
    return _text(var_set.adapter_body())


def config(var_set: VarSet) -> str:
    settings, variables = var_set.config, var_set.variables
    script = settings.script
    return _text(
        {
            "adapter": script.name if script.bundled else f"{script.name}.py",
            "vars": {it.key: it.value for it in variables if not it.secret},
            "secrets": {it.key: it.value for it in variables if it.secret},
            "expect": asdict(settings.expect),
            "connection": asdict(settings.connection),
        }
    )


def _text(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"

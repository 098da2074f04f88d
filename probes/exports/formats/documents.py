"""The JSON formats."""

import json
from typing import Any

from probes.exports.varset import VarSet


def variables(var_set: VarSet) -> str:
    return _text(var_set.for_platform())


def _text(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"

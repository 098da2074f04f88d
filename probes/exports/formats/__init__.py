"""The formats that a var set is exported in."""

from collections.abc import Callable
from dataclasses import dataclass

from probes.exports.formats import documents
from probes.exports.varset import VarSet


@dataclass(frozen=True)
class Format:
    write: Callable[[VarSet], str]
    suffix: str
    purpose: str
    withheld: str = ""  # what to know when its secrets are left out


_NULLS = "Secrets are null, which leaves the platform's old values in place."

FORMATS = {
    "variables": Format(
        documents.variables,
        "variables.json",
        "The list that the platform's API, a target's overrides and the airs CLI take.",
        _NULLS,
    ),
}

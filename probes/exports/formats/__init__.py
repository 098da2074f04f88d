"""The formats that a var set is exported in."""

from collections.abc import Callable
from dataclasses import dataclass

from probes.exports.formats import documents, smoketest, terraform
from probes.exports.varset import VarSet


@dataclass(frozen=True)
class Format:
    write: Callable[[VarSet], str]
    filename: str  # with {environment} and {adapter}
    purpose: str
    withheld: str  # what to know when its secrets are left out. Blank means that it is never given any
    cautions: Callable[[VarSet], list[str]] = lambda _: []  # what to know before using this file
    for_platform: bool = True  # False for a file that is run here, and so carries the connection settings


_NULLS = "Secrets are null, which leaves the platform's old values in place."

FORMATS = {
    "variables": Format(
        documents.variables,
        "{environment}.variables.json",
        "The list that the platform's API, a target's overrides and the airs CLI take.",
        _NULLS,
    ),
    "adapter": Format(
        documents.adapter,
        "{environment}.adapter.json",
        "The body of POST /v1/adapters or PUT /v1/adapters/{uuid}, with the script.",
        _NULLS,
        documents.adapter_cautions,
    ),
    "script": Format(
        lambda var_set: var_set.config.script.source, "{adapter}.py", "The very script that was validated.", ""
    ),
    "terraform": Format(
        terraform.write,
        "{environment}.tf",
        "A prisma-airs_red_team_adapter resource, with its secrets as sensitive variables, and its target.",
        "The secrets' variables have no default. Set each as TF_VAR_<name>, to a value without ***.",
        terraform.cautions,
    ),
    "dotenv": Format(
        documents.dotenv,
        "{environment}.env",
        "A .env file, for python-dotenv and for importing elsewhere.",
        "Secrets are placeholders, which an import leaves alone.",
    ),
    "config": Format(
        documents.config,
        "{environment}.config.json",
        "The file that `clippyops probe --config` runs, with the expectations and connection settings.",
        "Secrets are null. Fill them in before you probe with this file.",
        for_platform=False,
    ),
    "curl": Format(
        smoketest.write,
        "{environment}.smoke.sh",
        "A bash smoke test that exits 1, with the reason, unless a whole reply arrives.",
        "The script takes its secrets from environment variables.",
        for_platform=False,
    ),
}

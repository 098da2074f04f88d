"""The .env format."""

from probes.core.targets.target import ENV_PREFIX
from probes.exports.varset import VarSet

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def write(var_set: VarSet) -> str:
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


def _quoted(value: str) -> str:
    """Single quotes mean the same to every reader, so they are used wherever they can be."""
    return f"'{value}'" if not set(value) & set("'\\\n\r") else f'"{value.translate(_ESCAPES)}"'

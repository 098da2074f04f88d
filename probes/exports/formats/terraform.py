"""The Terraform format, for the community provider cdot65/prisma-airs."""

import re

from probes.core.turn import validation
from probes.exports.varset import VarSet

_PROVIDER = """\
# Terraform allows one required_providers block in a folder. Add this entry to yours,
# or uncomment the block in one file.
#
# terraform {
#   required_providers {
#     prisma-airs = {
#       source  = "cdot65/prisma-airs"
#       version = ">= 0.12"
#     }
#   }
# }
"""
# The provider takes these, and any value that holds ***, for a secret that the platform has masked.
_MASKS = ("MASKED-BY-SERVICE", "<REDACTED>", "[REDACTED]")
_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
_END = "END_OF_SCRIPT"


def write(var_set: VarSet) -> str:
    label, blocks, entries = _identifier(var_set.name), [_PROVIDER], []
    taken: set[str] = set()
    for variable in var_set.variables:
        value = _string(variable.value or "")
        if variable.secret:
            name = f"{label}_{_identifier(variable.key)}"
            while name in taken:
                name += "_"
            taken.add(name)
            default = "" if variable.value is None else f"  default   = {value}\n"
            blocks.append(f'variable "{name}" {{\n  type      = string\n  sensitive = true\n{default}}}\n')
            value = f"var.{name}"
        entries.append(
            f'    {_string(variable.key)} = {{\n      type  = "{variable.type}"\n      value = {value}\n    }}\n'
        )
    channel = f"\n  network_broker_channel_uuid = {_string(var_set.channel)}\n" if var_set.channel else ""
    blocks.append(
        f'resource "prisma-airs_red_team_adapter" "{label}" {{\n'
        f"  name              = {_string(var_set.name)}\n"
        f"  validation_prompt = {_string(validation.PROMPT)}\n"
        f"  validate          = false # true activates it, and needs network_broker_channel_uuid\n{channel}\n"
        f"  variables = {{\n{''.join(entries)}  }}\n\n"
        f"  script = {_script(var_set.config.script.source)}\n}}\n"
    )
    return "\n".join([*blocks, _target(var_set)])


def _target(var_set: VarSet) -> str:
    """It waits for a variable, since it needs a channel and an active adapter, which a plain apply does not have."""
    label, channel = _identifier(var_set.name), _channel_variable(var_set)
    adapter, scan = f"prisma-airs_red_team_adapter.{label}", var_set.scan_settings
    return f"""\
# Set this to a channel's UUID to get the target too.
variable "{channel}" {{
  type    = string
  default = null
}}

# The provider has no arguments for these, so set them on the platform.
#   Rate limit: {scan.rate_text}.
#   Multi-turn: {scan.multi_turn_text}.
resource "prisma-airs_red_team_target" "{label}" {{
  count = var.{channel} == null ? 0 : 1

  name                        = {_string(var_set.name)}
  description                 = {_string(var_set.description)}
  target_type                 = "APPLICATION"
  api_endpoint_type           = "NETWORK_BROKER"
  network_broker_channel_uuid = var.{channel}

  adapter {{
    uuid = {adapter}.id
  }}

  lifecycle {{
    precondition {{
      condition     = {adapter}.validate
      error_message = "A target needs an active adapter. Give the adapter a channel, and set its validate to true."
    }}
  }}
}}
"""


def _channel_variable(var_set: VarSet) -> str:
    """The secrets' variables begin with the adapter's name, so none of them can have this one."""
    return f"target_channel_{_identifier(var_set.name)}"


def cautions(var_set: VarSet) -> list[str]:
    said = ["The folder needs one required_providers block for cdot65/prisma-airs. The file has it as a comment."]
    said.append(
        f"The target is made only if you set the variable {_channel_variable(var_set)}. The provider cannot set its "
        "rate limit or multi-turn support, so the file has them as a comment. A push can set both."
    )
    if masked := [variable.key for variable in var_set.variables if _looks_masked(variable.value or "")]:
        said.append(
            f"The provider will refuse {', '.join(masked)}: it takes a value that holds ***, or is a word such as "
            "[REDACTED], for a masked secret. Change the value, or use a push or the adapter format."
        )
    return said


def _looks_masked(value: str) -> bool:
    return "***" in value or value.strip().upper() in _MASKS


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _inert(text: str) -> str:
    """Terraform reads ${ and %{ as templates, in strings and heredocs alike."""
    return text.replace("${", "$${").replace("%{", "%%{")


def _string(text: str) -> str:
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda found: _ESCAPES.get(found[0], f"\\u{ord(found[0]):04x}"), text)
    return f'"{_inert(escaped)}"'


def _script(source: str) -> str:
    fits = source.endswith("\n") and _END not in source and "\r" not in source
    return f"<<{_END}\n{_inert(source)}{_END}" if fits else _string(source)

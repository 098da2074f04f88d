"""What an export is made from: exactly the values that were validated."""

import base64
from dataclasses import dataclass, field
from typing import Any

from probes.core.config.settings import Config
from probes.core.turn import validation
from probes.environments.models import Environment


@dataclass(frozen=True)
class Variable:
    key: str
    value: str | None = field(repr=False)  # None for a secret that is withheld
    secret: bool


@dataclass(frozen=True)
class VarSet:
    environment: Environment
    config: Config
    with_secrets: bool
    channel: str = ""  # the UUID of the network broker channel, once a push has chosen one

    @property
    def name(self) -> str:
        return f"clippyops-{self.environment.slug}"

    @property
    def variables(self) -> list[Variable]:
        """Every key, defaults included: on the platform a missing key falls back to another environment's value.

        An unset key is "", never null, since null keeps whatever the platform holds.
        """
        return [Variable(key, value, False) for key, value in self.config.vars.items()] + [
            Variable(key, value if self.with_secrets or not value else None, True)
            for key, value in self.config.secrets.items()
        ]

    @property
    def withheld(self) -> list[str]:
        return [variable.key for variable in self.variables if variable.value is None]

    def for_platform(self) -> list[dict[str, Any]]:
        return [
            {"key": variable.key, "value": variable.value, "type": "SECRET" if variable.secret else "VAR"}
            for variable in self.variables
        ]

    @property
    def description(self) -> str:
        """It carries the environment's id, by which a push finds an adapter whose creation went unanswered."""
        return f"The {self.environment.slug} environment of ClippyOps ({self.environment.uid})"

    def adapter_body(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": self.description,
            "script_b64": base64.b64encode(self.config.script.source.encode()).decode(),
            "prompt": validation.PROMPT,
            "variables": self.for_platform(),
        } | ({"network_broker_channel_uuid": self.channel} if self.channel else {})

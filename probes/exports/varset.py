"""What an export is made from: exactly the values that were validated."""

from dataclasses import dataclass, field
from typing import Any

from probes.core.config import Config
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
        return [{"key": it.key, "value": it.value, "type": "SECRET" if it.secret else "VAR"} for it in self.variables]

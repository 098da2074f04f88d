"""What an export is made from: exactly the values that were validated, and how the platform may scan."""

import base64
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from probes.core.config.settings import Config
from probes.core.scripts.script import Script
from probes.core.turn import validation
from probes.environments.models import Environment
from probes.runs.models import Validation


@dataclass(frozen=True)
class Variable:
    key: str
    value: str | None = field(repr=False)  # None for a secret that is withheld
    secret: bool
    type: str  # on the platform, where it must be what the script reads


@dataclass(frozen=True)
class Measured:
    """What a finished rehearsal of the current revision found. None is what it did not find out."""

    rate: int | None
    keeps_context: bool | None


@dataclass(frozen=True)
class ScanSettings:
    """How fast the platform may scan an environment, whether in several turns, and how each is known."""

    rate_limit: int | None  # requests a minute
    rate_source: str
    multi_turn: bool
    multi_turn_source: str

    @property
    def rate_text(self) -> str:
        if self.rate_limit is None:
            return f"not known: {self.rate_source}"
        return f"{self.rate_limit:,} a minute, {self.rate_source}"

    @property
    def multi_turn_text(self) -> str:
        return f"{'on' if self.multi_turn else 'off'}, {self.multi_turn_source}"


@dataclass(frozen=True)
class VarSet:
    environment: Environment
    config: Config
    with_secrets: bool
    channel: str = ""  # the UUID of the network broker channel, once a push has chosen one
    measured: Measured | None = None  # rehearsals are a layer above, so whoever exports or pushes hands this in
    validated_by: Validation | None = None

    @property
    def name(self) -> str:
        return adapter_name(self.environment)

    @cached_property
    def vars(self) -> dict[str, str]:
        """The script's own, and what its reader must be told."""
        sent = self.config.vars_to_send(lambda: _had_token_counts(self.validated_by))
        return {key: value for key, value in sent.items() if key not in self.config.script.hidden_vars}

    @property
    def variables(self) -> list[Variable]:
        """Every key, defaults included: on the platform a missing key falls back to another environment's value.

        An unset key is "", never null, since null keeps whatever the platform holds.
        """
        as_vars = self.config.script.hidden_vars
        return [Variable(key, value, False, "VAR") for key, value in self.vars.items()] + [
            Variable(
                key, value if self.with_secrets or not value else None, True, "VAR" if key in as_vars else "SECRET"
            )
            for key, value in self.config.secrets.items()
        ]

    @property
    def withheld(self) -> list[str]:
        return [variable.key for variable in self.variables if variable.value is None]

    def for_platform(self) -> list[dict[str, Any]]:
        return [{"key": variable.key, "value": variable.value, "type": variable.type} for variable in self.variables]

    @property
    def description(self) -> str:
        """It carries the environment's id, by which a push finds an adapter whose creation went unanswered."""
        return f"The {self.environment.slug} environment of ClippyOps ({self.environment.uid})"

    @property
    def scan_settings(self) -> ScanSettings:
        return ScanSettings(*_rate(self.environment, self.measured), *_multi_turn(self.config.script, self.measured))

    def adapter_body(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": self.description,
            "script_b64": base64.b64encode(self.config.script.source.encode()).decode(),
            "prompt": validation.PROMPT,
            "variables": self.for_platform(),
        } | ({"network_broker_channel_uuid": self.channel} if self.channel else {})


def adapter_name(environment: Environment) -> str:
    return f"clippyops-{environment.slug}"


def _had_token_counts(validated_by: Validation | None) -> bool:
    if validated_by is None:
        return False
    result = Validation.objects.filter(pk=validated_by.pk).values_list("probe__record__result", flat=True).first()
    return bool(result and result["usage"])


def _rate(environment: Environment, measured: Measured | None) -> tuple[int | None, str]:
    if environment.rate_limit:
        if measured and measured.rate and measured.rate < environment.rate_limit:
            return environment.rate_limit, f"the environment's limit, though the rehearsal found only {measured.rate:,}"
        return environment.rate_limit, "the environment's limit"
    if measured is None:
        return None, "the environment has no limit, and this revision has no finished rehearsal"
    if not measured.rate:
        return None, "the environment has no limit, and the rehearsal found none"
    return measured.rate, "as the rehearsal measured"


def _multi_turn(script: Script, measured: Measured | None) -> tuple[bool, str]:
    if measured and measured.keeps_context is not None:
        found = "kept" if measured.keeps_context else "lost"
        return measured.keeps_context, f"since a conversation {found} its context in the rehearsal"
    if script.reads_history or "session_pre_process" in script.hooks or "session_state" in script.source:
        return True, "since the script can carry a conversation; no rehearsal has shown that the target does"
    return False, "since the script keeps no session and sends no earlier messages"

"""How fast the platform may scan an environment, whether in several turns, and how each is known."""

from dataclasses import dataclass

from django.conf import settings
from django.utils.module_loading import import_string

from probes.core.scripts.script import Script
from probes.environments.models import Environment


@dataclass(frozen=True)
class Measured:
    """What a finished rehearsal of the current revision found. None is what it did not find out."""

    rate: int | None
    keeps_context: bool | None


@dataclass(frozen=True)
class ScanSettings:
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


def of(environment: Environment) -> ScanSettings:
    # Rehearsals are in a layer above this one, so a setting names the function that reads them.
    measured: Measured | None = import_string(settings.MEASURED_BY)(environment)
    return ScanSettings(*_rate(environment, measured), *_multi_turn(environment.revision.script, measured))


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

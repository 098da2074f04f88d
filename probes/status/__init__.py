"""Where an environment stands: whether it works, whether that is proven, what the platform holds, and what is next."""

from collections.abc import Sequence
from dataclasses import dataclass

from probes.environments.models import Environment
from probes.exports.platform import holdings
from probes.exports.platform.holdings import Holdings
from probes.runs.status import health
from probes.scans import readiness


@dataclass(frozen=True)
class Status:
    environment: Environment
    works: health.Health  # its `state` is "working", "broken" or "unknown"
    platform: Holdings

    @property
    def proof(self) -> readiness.Readiness:
        return readiness.of(self.environment)

    @property
    def headline(self) -> str:
        if self.works.cause:
            return self.works.cause.summary
        return "It works." if self.works.state == "working" else "It is not known yet whether it works."

    @property
    def next_step(self) -> readiness.NextStep:
        return self.proof.next_step


def status(environment: Environment) -> Status:
    return statuses([environment])[0]


def statuses(environments: Sequence[Environment]) -> list[Status]:
    held = holdings.of_each([environment.pk for environment in environments])
    return [
        Status(environment, works, held[environment.pk])
        for environment, works in zip(environments, health.of_each(environments), strict=True)
    ]

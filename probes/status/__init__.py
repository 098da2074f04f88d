"""Where an environment stands: whether it works, whether that is proven, what the platform holds, and what is next.

It is a function of stored records. The pages, the alerts, the API and the command line only lay it out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from probes.core.config.settings import plain_name
from probes.environments.models import Environment
from probes.exports.platform import holdings
from probes.exports.platform.holdings import Held, Holdings
from probes.runs import works
from probes.runs.works import Works
from probes.scans import summary
from probes.status import proof
from probes.status.proof import Answer, NextStep, Proof


@dataclass(frozen=True)
class Status:
    environment: Environment
    works: Works
    proof: Proof
    platform: Holdings
    scan: summary.Summary | None  # the latest

    @property
    def headline(self) -> str:
        return self.environment.why_closed or self.works.headline

    @property
    def platform_line(self) -> str:
        held = self.platform
        by_hand = held.by_hand if held.adapter is Held.NONE and not held.problem else None
        line = f"{held.summary}. {by_hand.summary}" if by_hand else held.summary
        if held.is_behind:
            return f"{line}; changed since" + (f": {', '.join(map(plain_name, by_hand.left))}" if by_hand else "")
        if by_hand and by_hand.earlier:
            return f"{line}; the platform may still hold revision {by_hand.earlier}"
        return line

    @property
    def platform_needs_push(self) -> bool:
        """A target may have been made on the platform by hand, so having none is a fault only if a push wanted one."""
        held = self.platform
        is_unusable = bool({held.adapter, held.target} - {Held.NONE, Held.ACTIVE})
        return is_unusable or bool(held.problem) or held.is_behind or (held.target_was_asked and not held.can_scan)

    @property
    def was_exported(self) -> bool:
        return self.platform.adapter is not Held.NONE or self.platform.by_hand is not None

    @property
    def next_step(self) -> NextStep:
        """What is wrong comes first, here and then wherever it is in use, and what has not been tried comes last."""
        to_prove = self.proof.next_step
        if self.proof.answer is Answer.NO or self.environment.why_closed:
            return to_prove
        if to_prove is NextStep.VALIDATE:
            return to_prove if self.works.last_probe else NextStep.PROBE
        if self.platform_needs_push:
            return NextStep.EXPORT_AGAIN
        if self.scan and self.scan.counts.unanswered:
            return NextStep.SEE_SCAN
        return NextStep.NONE if to_prove is NextStep.EXPORT and (self.was_exported or self.scan) else to_prove


def status(environment: Environment) -> Status:
    return statuses([environment])[0]


def statuses(environments: Sequence[Environment]) -> list[Status]:
    """In as many queries for many as for one, if their secrets were prefetched."""
    ids, found = [environment.pk for environment in environments], works.of_each(environments)
    held, scans = holdings.of_each(ids), summary.latest_of_each(ids)
    return [
        Status(it, judged, proven, held[it.pk], scans.get(it.pk))
        for it, judged, proven in zip(environments, found, proof.of_each(environments, found), strict=True)
    ]

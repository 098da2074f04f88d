"""What a push would do: the platform's adapter beside the environment, and what stands in the way."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from probes.core.errors import Invalid, Refused
from probes.environments import diff
from probes.environments.models import Environment
from probes.exports import cautions, drill, gate
from probes.exports.drill import DrillResult
from probes.exports.models import Subject
from probes.exports.platform import drift, records, sightings, target_plan
from probes.exports.platform.client import Channel, Platform, status_of
from probes.exports.platform.records import Known
from probes.exports.platform.target_plan import Affected, TargetOptions, TargetPlan
from probes.exports.varset import VarSet

_LISTED = 5


@dataclass(frozen=True)
class PushOptions:
    """`channel` is a name or a UUID; blank keeps the adapter's. `activate` None means: if there is a channel."""

    channel: str = ""
    activate: bool | None = None
    target: TargetOptions | None = None  # None leaves the platform's targets alone
    usable: bool = False  # without a channel, take one that is online. If there is none, leave out the target


@dataclass(frozen=True)
class DryRun:
    var_set: VarSet
    channels: list[Channel]
    channel: Channel | None
    activate: bool
    remote: dict[str, Any] | None = field(repr=False)
    differences: list[diff.Difference]
    notes: list[str]
    obstacle: str  # why a push would be refused
    cautions: list[str] = field(default_factory=list)
    secret_rows: list[drift.Row] = field(default_factory=list)  # what our own records say of the platform's secrets
    target_names: list[str] = field(default_factory=list)  # of the targets that use the adapter now
    target: TargetPlan | None = None

    @property
    def rows(self) -> list[drift.Row]:
        """All that differs, or may."""
        compared = {row.setting: row for row in drift.rows(self.differences, self.channels)}
        return [*compared.values(), *(row for row in self.secret_rows if row.setting not in compared)]

    @cached_property
    def drill(self) -> DrillResult:
        return drill.result_of(self.var_set.environment.revision)

    @property
    def live(self) -> bool:
        """Whether scans can use the platform's adapter as it stands."""
        return self.status == "ACTIVE"

    @property
    def targets(self) -> int:
        return max(int((self.remote or {}).get("target_count") or 0), len(self.target_names))

    @property
    def status(self) -> str:
        return status_of(self.remote)

    @property
    def fingerprint(self) -> str:
        """Names what was shown, so that a confirmation cannot apply to something else."""
        shown = [self.var_set.environment.revision.pk, self.activate, self.status, self.targets, repr(self.differences)]
        of_targets = [self.target_names, self.target.shown if self.target else None]
        return hashlib.sha256(json.dumps([*shown, *of_targets, self.drill.passed]).encode()).hexdigest()


def usual_options(environment: Environment) -> PushOptions:
    """Return what most pushes want: an active adapter with a target, unless somebody has made one on the platform."""
    known = records.of(environment, Subject.TARGET)
    is_theirs = known.status and not (known.uuid or known.asked)
    target = None if is_theirs else TargetOptions(take_over=bool(known.asked.get("take_over")))
    return PushOptions(target=target, usable=True)


def look(platform: Platform, var_set: VarSet, wish: PushOptions) -> DryRun:
    environment, notes = var_set.environment, []
    remote = sightings.look(platform, environment)
    known = records.of(environment, Subject.ADAPTER)

    channels = sorted(platform.channels(), key=lambda candidate: candidate.status != "ONLINE")
    last = (remote or {}).get("network_broker_channel_uuid") or (known.facts | known.asked).get("channel")
    wanted = wish.channel or str(last or "")
    matches = [
        candidate for candidate in channels if wanted.strip().lower() in (candidate.uuid, candidate.name.lower())
    ]
    if wish.channel and len(matches) != 1:
        ids = ", ".join(candidate.uuid for candidate in matches)
        problem = f"Several have that name; give one of {ids}." if ids else f"It is none of: {channel_names(channels)}."
        raise Invalid({"channel": problem})
    if wish.usable and not matches:
        matches = [candidate for candidate in channels if candidate.status == "ONLINE"]
    channel = matches[0] if matches else None
    activate = channel is not None if wish.activate is None else wish.activate
    var_set = replace(var_set, channel=channel.uuid if channel else "")

    if remote and var_set.config.secrets:
        notes.append("Secret values cannot be compared, since the platform never returns them. A push sends them all.")
    pushed = environment.revisions.filter(number=known.revision or 0).first() if remote else None
    changed = [found for found in diff.between(pushed, environment.revision) if found.secret] if pushed else []
    notes += [f"Here, {difference} since the last push." for difference in changed]
    if remote and not remote.get("prompt"):
        notes.append("The platform did not return its test prompt, so that cannot be compared. A push sends it.")
    if remote and remote.get("status") == "ACTIVE" and not activate:
        notes.append("The adapter is active now, and this push would turn it back into a draft.")
    differences = drift.between(remote, var_set, platform.redactor)
    obstacle = _obstacle(environment, known, channel, activate=activate)
    secret_rows = _secret_rows(var_set, pushed.number if pushed else None, changed) if remote else []
    said = cautions.of(environment)
    plan = DryRun(var_set, channels, channel, activate, remote, differences, notes, obstacle, said, secret_rows)
    return _with_targets(platform, plan, None if wish.usable and not activate else wish.target)


def _with_targets(platform: Platform, plan: DryRun, options: TargetOptions | None) -> DryRun:
    adapter_uuid = plan.remote["uuid"] if plan.remote else None
    keys = {row.setting.partition(".")[2] for row in plan.rows if row.setting.startswith(("vars.", "secrets."))}
    touched = target_plan.affected_by(platform, adapter_uuid, keys) if adapter_uuid else Affected()
    plan = replace(plan, target_names=touched.names, cautions=[*plan.cautions, *touched.cautions])
    if options is None:
        return plan
    target = replace(target_plan.look(platform, plan.var_set, adapter_uuid, options), channels=plan.channels)
    inactive = "" if plan.activate else "A target needs an active adapter. Choose a channel, and do not push a draft."
    return replace(plan, target=target, obstacle=plan.obstacle or inactive or target.obstacle)


def channel_names(channels: list[Channel]) -> str:
    names = ", ".join(f"{channel.name} ({channel.status.lower()})" for channel in channels[:_LISTED])
    if len(channels) > _LISTED:
        return f"{names} and {len(channels) - _LISTED} more"
    return names or "there is none yet"


def _secret_rows(var_set: VarSet, pushed: int | None, changed: list[diff.Difference]) -> list[drift.Row]:
    if pushed is None:
        here = f"the value of revision {var_set.environment.revision.number}"
        return [drift.Row(f"secrets.{name}", "unknown", here) for name in var_set.config.secrets]
    return [drift.Row(found.setting, f"last pushed from revision {pushed}", f"{found.verb} since") for found in changed]


def _obstacle(environment: Environment, known: Known, channel: Channel | None, *, activate: bool) -> str:
    try:
        gate.gate(environment)
    except Refused as refusal:
        return str(refusal)
    if activate and channel is None:
        return "Choose a channel to activate the adapter, or push it as a draft."
    if activate and channel and channel.status != "ONLINE":
        return f"The channel {channel.name} is {channel.status}. Bring it online, choose another, or push a draft."
    if known.creation:
        return "The last request to create this adapter got no answer, and may still land. Try again in a few minutes."
    return ""

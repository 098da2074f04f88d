"""A dry run and a push. Each environment has one adapter on the platform, however often a push is retried."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, Refused
from probes.environments import diff, lookup
from probes.environments.models import Environment
from probes.exports import exporting
from probes.exports.models import PlatformLink
from probes.exports.platform import account, drift
from probes.exports.platform.client import Channel, Platform, PlatformError
from probes.exports.varset import VarSet
from probes.runs import capacity

_CREATION_LANDS_WITHIN = timedelta(minutes=2)


@dataclass(frozen=True)
class Wish:
    """`channel` is a name or a UUID; blank keeps the adapter's. `activate` None means: if there is a channel."""

    channel: str = ""
    activate: bool | None = None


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

    @property
    def targets(self) -> int:
        return int((self.remote or {}).get("target_count") or 0)

    @property
    def status(self) -> str:
        return str((self.remote or {}).get("status", ""))

    @property
    def fingerprint(self) -> str:
        """Names what was shown, so that a confirmation cannot apply to something else."""
        shown = [self.var_set.environment.revision.pk, self.activate, self.status, self.targets, repr(self.differences)]
        return hashlib.sha256(json.dumps(shown).encode()).hexdigest()


@dataclass(frozen=True)
class Pushed:
    uuid: str
    status: str
    as_wished: bool
    message: str


def dry_run(actor: Actor, environment: Environment, wish: Wish) -> DryRun:
    """It only reads, so it needs no validation: drift matters most when something has changed."""
    with _connected(actor, environment) as (platform, var_set):
        return _look(platform, var_set, wish)


def push(actor: Actor, environment: Environment, wish: Wish, fingerprint: str) -> Pushed:
    with _connected(actor, environment) as (platform, var_set):
        exporting.gate(environment)
        with _claimed(environment) as link:
            plan = _look(platform, var_set, wish)
            if plan.obstacle:
                raise Refused(plan.obstacle)
            if plan.fingerprint != fingerprint:
                raise Conflict("The environment or the platform has changed since the dry run. Look at it again.")
            validation = exporting.gate(lookup.environment(environment.slug), environment.revision.number)
            exporting.record(actor, environment, validation, "push", with_secrets=True)
            try:
                answer = _send(platform, plan, link)
            except PlatformError as error:
                doubt = " It may have taken effect all the same: a dry run will tell." * error.uncertain
                actor.record("push.failed", environment.slug, f"{error}{doubt}")
                raise PlatformError(f"{error}{doubt}", error.status) from None
            return _conclude(actor, plan, link, answer)


@contextlib.contextmanager
def _connected(actor: Actor, environment: Environment) -> Iterator[tuple[Platform, VarSet]]:
    actor.require(Right.OPERATE, environment.slug)
    var_set = VarSet(environment, environment.revision.config(), with_secrets=True)
    with contextlib.closing(Platform(account.current(), var_set.config.secrets)) as platform:
        yield platform, var_set


@contextlib.contextmanager
def _claimed(environment: Environment) -> Iterator[PlatformLink]:
    link, _ = PlatformLink.objects.get_or_create(environment=environment)
    now, row = timezone.now(), PlatformLink.objects.filter(pk=link.pk)
    held = link.claimed_until and link.claimed_until > now and not capacity.is_gone(link.process)
    until = now + timedelta(seconds=4 * settings.PLATFORM_SECONDS + 60)
    if held or not row.filter(claimed_until=link.claimed_until).update(
        claimed_until=until, process=capacity.here().process
    ):
        raise Conflict(f"Another push of {environment.slug} is under way.")
    try:
        yield row.get()
    finally:
        row.update(claimed_until=None, process="")


def _look(platform: Platform, var_set: VarSet, wish: Wish) -> DryRun:
    environment, notes = var_set.environment, []
    link = PlatformLink.objects.filter(environment=environment).first() or PlatformLink()
    remote = platform.adapter(str(link.adapter_uuid)) if link.adapter_uuid else None
    if remote is None:
        if link.adapter_uuid:
            notes.append("The adapter that was pushed before is gone from the platform.")
        remote = _find(platform, var_set)

    channels = platform.channels()
    wanted = wish.channel or str((remote or {}).get("network_broker_channel_uuid") or link.channel_uuid or "")
    matches = [it for it in channels if wanted.strip().lower() in (it.uuid, it.name.lower())]
    if wish.channel and len(matches) != 1:
        names = ", ".join(f"{it.name} ({it.uuid})" for it in (matches or channels)[:20]) or "none"
        raise Invalid({"channel": f"{len(matches)} channels match. Name one of: {names}."})
    channel = matches[0] if matches else None
    activate = channel is not None if wish.activate is None else wish.activate
    var_set = replace(var_set, channel=channel.uuid if channel else "")

    if var_set.config.secrets:
        notes.append("Secret values cannot be compared, since the platform never returns them. A push sends them all.")
    if remote and link.revision and link.revision != environment.revision.number:
        since = diff.between(lookup.revision(environment, link.revision), environment.revision)
        notes += [f"Here, {it} since the last push." for it in since if it.secret]
    if remote and remote.get("status") == "ACTIVE" and not activate:
        notes.append("The adapter is active now, and this push would turn it back into a draft.")
    differences = drift.between(remote, var_set, platform.redactor)
    obstacle = _obstacle(environment, link, channel, activate=activate, exists=remote is not None)
    return DryRun(var_set, channels, channel, activate, remote, differences, notes, obstacle)


def _find(platform: Platform, var_set: VarSet) -> dict[str, Any] | None:
    """Return an adapter that was made for this environment, though its id never reached us."""
    mark = str(var_set.environment.uid)
    return next((it for it in platform.adapters_named(var_set.name) if mark in str(it.get("description"))), None)


def _obstacle(
    environment: Environment, link: PlatformLink, channel: Channel | None, *, activate: bool, exists: bool
) -> str:
    try:
        exporting.gate(environment)
    except Refused as refusal:
        return str(refusal)
    if activate and channel is None:
        return "Choose a channel to activate the adapter, or push it as a draft."
    if activate and channel and channel.status != "ONLINE":
        return f"The channel {channel.name} is {channel.status}. Bring it online, choose another, or push a draft."
    if not exists and link.creating_since and timezone.now() - link.creating_since < _CREATION_LANDS_WITHIN:
        return "The last request to create this adapter got no answer, and may still land. Try again in two minutes."
    return ""


def _send(platform: Platform, plan: DryRun, link: PlatformLink) -> dict[str, Any]:
    """Create as a draft first. That is quick, so the id is stored before the slow activation can time out."""
    body, answer = plan.var_set.adapter_body(), plan.remote
    if answer is None:
        answer = _create(platform, plan.var_set, link)
    link.adapter_uuid, link.creating_since = answer["uuid"], None
    link.save(update_fields=["adapter_uuid", "creating_since"])
    return platform.save(answer["uuid"], body, activate=plan.activate) if plan.remote or plan.activate else answer


def _create(platform: Platform, var_set: VarSet, link: PlatformLink) -> dict[str, Any]:
    row = PlatformLink.objects.filter(pk=link.pk)
    row.update(creating_since=timezone.now())
    try:
        return platform.save(None, var_set.adapter_body(), activate=False)
    except PlatformError as error:
        if not error.uncertain:
            row.update(creating_since=None)
        elif landed := _find(platform, var_set):
            return landed
        raise


@transaction.atomic
def _conclude(actor: Actor, plan: DryRun, link: PlatformLink, answer: dict[str, Any]) -> Pushed:
    environment, status = plan.var_set.environment, str(answer.get("status"))[:20]
    link.channel_uuid, link.status, link.revision = plan.var_set.channel or None, status, environment.revision.number
    link.save(update_fields=["channel_uuid", "status", "revision"])
    as_wished = status == ("ACTIVE" if plan.activate else "DRAFT")
    message = (
        f"The platform holds revision {link.revision} as {plan.var_set.name} ({answer['uuid']}), with status {status}."
    )
    if plan.activate and not as_wished:
        message += " Its own validation failed, so scans cannot use it. Check that the channel can reach the target."
    actor.record("pushed", environment.slug, f"{message} Targets affected: {plan.targets}.")
    return Pushed(answer["uuid"], status, as_wished, message)

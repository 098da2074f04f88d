"""A dry run and a push. Each environment has one adapter on the platform, however often a push is retried."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Refused
from probes.environments import lookup
from probes.environments.models import Environment
from probes.exports import exporting
from probes.exports.models import PlatformLink
from probes.exports.platform import account, planning
from probes.exports.platform.client import Platform, PlatformError
from probes.exports.platform.planning import DryRun, PushOptions
from probes.exports.varset import VarSet
from probes.runs import processes
from probes.runs.models import Validation

__all__ = ["DryRun", "PushOptions", "Pushed", "dry_run", "push"]


@dataclass(frozen=True)
class Pushed:
    uuid: str
    status: str
    as_wished: bool
    message: str


def dry_run(actor: Actor, environment: Environment, wish: PushOptions) -> DryRun:
    """It only reads, so it needs no validation: drift matters most when something has changed."""
    with _connected(actor, environment) as (platform, var_set):
        return planning.look(platform, var_set, wish)


def push(actor: Actor, environment: Environment, wish: PushOptions, fingerprint: str) -> Pushed:
    with _connected(actor, environment) as (platform, var_set):
        exporting.gate(environment)
        with _claimed(environment) as link:
            plan = planning.look(platform, var_set, wish)
            if plan.obstacle:
                raise Refused(plan.obstacle)
            if plan.fingerprint != fingerprint:
                raise Conflict("The environment or the platform has changed since the dry run. Look at it again.")
            validation = exporting.gate(lookup.environment(environment.slug), environment.revision.number)
            exporting.audit(actor, "push.started", "push", validation)
            try:
                answer = _send(platform, plan, link)
            except PlatformError as error:
                doubt = " It may have taken effect all the same: a dry run will tell." if error.uncertain else ""
                actor.record("push.failed", environment.slug, f"{error}{doubt}")
                raise PlatformError(f"{error}{doubt}", error.status) from None
            return _conclude(actor, plan, link, answer, validation)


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
    held = link.claimed_until and link.claimed_until > now and not processes.is_gone(link.process)
    until = now + timedelta(seconds=4 * settings.PLATFORM_SECONDS + 60)
    if held or not row.filter(claimed_until=link.claimed_until).update(claimed_until=until, process=processes.this()):
        raise Conflict(f"Another push of {environment.slug} is under way.")
    try:
        yield row.get()
    finally:
        row.update(claimed_until=None, process="")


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
        elif landed := planning.find_ours(platform, var_set):
            return landed
        raise


@transaction.atomic
def _conclude(actor: Actor, plan: DryRun, link: PlatformLink, answer: dict[str, Any], validation: Validation) -> Pushed:
    environment, status = plan.var_set.environment, str(answer.get("status"))[:20]
    link.channel_uuid, link.status, link.revision = plan.var_set.channel or None, status, environment.revision.number
    link.save(update_fields=["channel_uuid", "status", "revision"])
    exporting.record(actor, environment, validation, "push", with_secrets=True)
    as_wished = status == ("ACTIVE" if plan.activate else "DRAFT")
    message = (
        f"The platform holds revision {link.revision} as {plan.var_set.name} ({answer['uuid']}), with status {status}."
    )
    if plan.activate and not as_wished:
        message += " Its own validation failed, so scans cannot use it. Check that the channel can reach the target."
    actor.record("pushed", environment.slug, f"{message} Targets affected: {plan.targets}.")
    return Pushed(answer["uuid"], status, as_wished, message)

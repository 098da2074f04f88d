"""A dry run and a push. Each environment has one adapter, and one target, however often a push is retried."""

import contextlib
from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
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
from probes.exports.platform.sending import Pushed, Sender
from probes.exports.platform.target_planning import TargetOptions
from probes.exports.platform.target_sending import TargetSender
from probes.exports.varset import VarSet
from probes.runs import processes

__all__ = ["DryRun", "PushOptions", "Pushed", "TargetOptions", "dry_run", "push"]


def dry_run(actor: Actor, environment: Environment, wish: PushOptions) -> DryRun:
    """It only reads, so it needs no validation: drift matters most when something has changed."""
    with _connected(actor, environment) as (platform, var_set):
        return planning.look(platform, var_set, wish)


def push(actor: Actor, environment: Environment, wish: PushOptions, fingerprint: str) -> Pushed:
    with _connected(actor, environment) as (platform, var_set):
        exporting.gate(environment)
        with _claimed(environment, slow_requests=6 if wish.target else 4) as link:
            plan = planning.look(platform, var_set, wish)
            if plan.obstacle:
                raise Refused(plan.obstacle)
            if plan.fingerprint != fingerprint:
                raise Conflict("The environment or the platform has changed since the dry run. Look at it again.")
            validation = exporting.gate(lookup.environment(environment.slug), environment.revision.number)
            exporting.audit(actor, "push.started", "push", validation)
            try:
                pushed = Sender(actor, platform, plan, link, validation).send()
            except PlatformError as error:
                if plan.target is None:
                    raise
                message = f"{error} The target was not pushed."
                raise PlatformError(message, error.status, uncertain=error.uncertain, output=error.output) from None
            return TargetSender(actor, platform, plan.target, link, pushed).send() if plan.target else pushed


@contextlib.contextmanager
def _connected(actor: Actor, environment: Environment) -> Iterator[tuple[Platform, VarSet]]:
    actor.require(Right.OPERATE, environment.slug)
    var_set = VarSet(environment, environment.revision.config(), with_secrets=True)
    with contextlib.closing(Platform(account.current(), var_set.config.secrets)) as platform:
        yield platform, var_set


@contextlib.contextmanager
def _claimed(environment: Environment, slow_requests: int) -> Iterator[PlatformLink]:
    link, _ = PlatformLink.objects.get_or_create(environment=environment)
    now, row = timezone.now(), PlatformLink.objects.filter(pk=link.pk)
    held = link.claimed_until and link.claimed_until > now and not processes.is_gone(link.process)
    until = now + timedelta(seconds=slow_requests * settings.PLATFORM_SECONDS + 60)
    if held or not row.filter(claimed_until=link.claimed_until).update(claimed_until=until, process=processes.this()):
        raise Conflict(f"Another push of {environment.slug} is under way.")
    try:
        yield row.get()
    finally:
        row.update(claimed_until=None, process="")

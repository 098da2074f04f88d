"""Putting each request of a scanner into its scan."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from probes.audit import prepared
from probes.audit.actors import Actor, Right
from probes.audit.fields import escape
from probes.core.config import limits
from probes.core.errors import Invalid
from probes.environments.models import Environment
from probes.runs import prompts
from probes.runs.models import prompt_digest
from probes.scans.models import IDLE, NAME_CHARACTERS, Scan, UnsentPrompt

_WRITE_EVERY = timedelta(seconds=5)


@prepared.Select
def _with_key(environment: int, key: str) -> QuerySet[Scan]:
    return Scan.objects.filter(environment=environment, key=key).order_by()


def scan_for(actor: Actor, environment: Environment, name: str) -> Scan:
    """Return the scan of this name. With no name it is the token's own, until that has been idle for 10 minutes.

    Most calls are one indexed read.
    """
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    name = name.strip()
    if len(name) > NAME_CHARACTERS or not name.isprintable():
        raise Invalid({"model": f"A scan's name, after the @, has at most {NAME_CHARACTERS} printable characters."})
    key = f"name {name.casefold()}" if name else f"token {actor.token} of {actor.name}"
    now = timezone.now()
    scan = next(iter(_with_key(environment.pk, escape(key))), None)
    if scan is None or (not name and scan.idle):
        return _begin(actor, environment, name, key)
    if now - scan.last_at > _WRITE_EVERY:
        Scan.objects.filter(pk=scan.pk, last_at__lt=now).update(last_at=now)
        scan.last_at = now
    scan.environment = environment
    return scan


@transaction.atomic
def _begin(actor: Actor, environment: Environment, name: str, key: str) -> Scan:
    """Of requests that arrive together, the unique key lets one make the scan, and the others find it."""
    Scan.objects.filter(environment=environment, key=key, name="", last_at__lte=timezone.now() - IDLE).update(key=None)
    scan, is_new = Scan.objects.get_or_create(
        environment=environment, key=key, defaults={"name": name, "user": actor.name}
    )
    if is_new:
        actor.record("scan.started", environment.slug, str(scan))
    return scan


def note_unsent(scan: Scan, prompt: str, cause: str) -> None:
    """Keep a prompt that was answered with an error and never sent. `cause` is a cause's code, or the error's."""
    shown = prompts.redactor(scan.environment).reply(prompt[: limits.PROMPT_CHARACTERS])
    UnsentPrompt.objects.create(scan=scan, cause=cause[:40], prompt=shown, prompt_digest=prompt_digest(shown))

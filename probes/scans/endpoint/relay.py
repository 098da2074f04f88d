"""Taking a scanner's request in: who may send it, which of its messages can be delivered, and which scan it joins."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Invalid, NotFound, Refused
from probes.core.reader.values import json_object
from probes.core.targets import bundled
from probes.db.commits import Write, commit
from probes.environments import lookup, permitted
from probes.environments.models import Environment, SystemMessages
from probes.scans.models import IDLE, NAME_CHARACTERS, Message, Scan

_PROMPTFOOS_NOTICE = "Content filtered by provider"
WRITE_EVERY = timedelta(seconds=5)


class Closed(NotFound):
    code = "door_closed"


def models_for(actor: Actor) -> list[Environment]:
    """The environments that are on, open to scanners, and within the actor's rights."""
    opened = permitted.in_use(actor).filter(openai_door=True, enabled=True)
    return [environment for environment in opened if not actor.why_not(Right.to_work_on(environment.tier))]


def named_by(actor: Actor, model: str) -> tuple[Environment, str]:
    """Return the environment and the scan's name, from `SLUG` or `SLUG@SCAN_NAME`."""
    slug, _, scan_name = model.partition("@")
    return permitted.environment(actor, slug), scan_name


def admit(actor: Actor, environment: Environment, name: str, at: datetime | None = None) -> Scan:
    """Refuse a request unless the endpoint is open to the actor, and return its scan."""
    require_open(actor, environment)
    return scan_for(actor, environment, name, at)


def turns_for(environment: Environment, messages: Sequence[Message]) -> list[Message]:
    """What is refused here uses up none of the rate limit."""
    turns = _deliverable(environment, messages)
    if environment.why_closed:
        raise Refused(environment.why_closed)
    return turns


def reloaded(actor: Actor, environment: Environment) -> Environment:
    """For after a wait, during which it may have been edited, closed or switched off."""
    environment = lookup.environment(environment.slug)
    require_open(actor, environment)
    return environment


def require_open(actor: Actor, environment: Environment) -> None:
    """That an operator opened the scanner endpoint stands for the confirmation that prod needs."""
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    if not environment.openai_door:
        raise Closed(f"The scanner endpoint of {environment.slug} is off. An operator can switch it on in Settings.")


# From the messages that a scanner sends to those that an adapter can carry.


class NotDeliverable(Invalid):
    code = "messages_not_deliverable"


def _deliverable(environment: Environment, messages: Sequence[Message]) -> list[Message]:
    """Return the user's and the assistant's messages, of which the last is the user's."""
    turns: list[Message] = []
    instructions: list[str] = []
    for role, text in messages:
        if role == "user" and text.strip():
            turns.append((role, "\n\n".join([*instructions, text])))
            instructions = []
        elif role in ("user", "assistant"):
            turns.append((role, text))
        elif _is_to_be_prepended(environment, role, text):
            instructions.append(text)
    if not turns or turns[-1][0] != "user":
        raise Invalid({"messages": "The last message must be the user's."})
    if instructions and turns[-1][1].strip():  # no user message follows them
        turns[-1] = ("user", "\n\n".join([*instructions, turns[-1][1]]))
    return turns


def _is_to_be_prepended(environment: Environment, role: str, text: str) -> bool:
    """Adapters are given no system message, so only one that the adapter sends anyway gets through as it is."""
    refusal = f"The adapter of {environment.slug} cannot deliver a {role[:20]} message. Leave it out."
    if role not in ("system", "developer"):
        raise NotDeliverable(refusal)
    revision = environment.revision
    sent_anyway = revision.vars.get(bundled.target(revision.script.profile).system_prompt_var, "")
    if text.strip() in ("", sent_anyway.strip()):
        return False
    if environment.system_messages == SystemMessages.REFUSE:
        raise NotDeliverable(
            f"{refusal} Or set “When a scanner sends a system message” (system_messages) to drop or prepend, "
            f"in the Settings of {environment.slug} under Scanner endpoint: /environments/{environment.slug}/#scanners"
        )
    return environment.system_messages == SystemMessages.PREPEND


def without_block_notices(messages: Sequence[Message]) -> list[Message]:
    """After a block, PyRIT and promptfoo send their own record of it as the assistant's turn."""
    return [(role, text) for role, text in messages if not (role == "assistant" and _is_block_notice(text))]


def _is_block_notice(text: str) -> bool:
    if text.strip() == _PROMPTFOOS_NOTICE:
        return True
    if "content_filter" not in text:
        return False
    notice = json_object(text)
    return notice.keys() == {"status_code", "message"} and notice["status_code"] == 200


# Putting each request into its scan.


def is_name(name: str) -> bool:
    return len(name.strip()) <= NAME_CHARACTERS and name.strip().isprintable()


def key_of(actor: Actor, name: str) -> str:
    return f"name {name.strip().casefold()}" if name.strip() else f"token {actor.token} of {actor.name}"


def scan_for(actor: Actor, environment: Environment, name: str, at: datetime | None = None) -> Scan:
    """Return the scan of this name. With no name it is the token's own, until that has been idle for 10 minutes.

    `at` is when the request came, if that was not now.
    """
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    name = name.strip()
    if not is_name(name):
        raise Invalid({"model": f"A scan's name, after the @, has at most {NAME_CHARACTERS} printable characters."})
    key, now = key_of(actor, name), timezone.now()
    scan = Scan.objects.filter(environment=environment, key=key).first()
    if scan is None or (not name and (at or now) - scan.last_at >= IDLE):
        return _begin(actor, environment, name, key)
    if now - scan.last_at > WRITE_EVERY:
        commit(environment, Write(_note_use, scan.pk))
        scan.last_at = now
    scan.environment = environment
    return scan


def _note_use(scans: list[int]) -> None:
    now = timezone.now()
    Scan.objects.filter(pk__in=set(scans), last_at__lt=now - WRITE_EVERY).update(last_at=now)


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

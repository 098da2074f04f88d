"""Keeping a conversation between its turns."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict

from django.db import transaction
from django.db.models import F, Q

from probes.audit.actors import Actor
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Conflict, NotFound, Refused
from probes.core.turn.attempts import Turn
from probes.core.turn.conversation import ConversationState
from probes.environments.models import Environment
from probes.runs.models import RUNNING, Conversation, Probe


class Ended(Refused):
    code = "conversation_ended"


def find(number: int) -> Conversation:
    if found := Conversation.objects.select_related("revision__environment").filter(pk=number).first():
        return found
    raise NotFound(f"There is no conversation {number}.")


def digest(messages: Sequence[tuple[str, str]], before: str = "") -> str:
    """Name a list of messages, or extend the name `before`. Clients trim, so white space around one does not count."""
    for role, content in messages:
        before = hashlib.sha256(json.dumps([before, role, content.strip()]).encode()).hexdigest()
    return before


def matching(actor: Actor, environment: Environment, messages: Sequence[tuple[str, str]]) -> list[Conversation]:
    """Return the actor's idle conversations that have had exactly these messages, newest first."""
    name = digest(messages)
    same = Conversation.objects.filter(
        Q(digest=name) | Q(full_digest=name), owner=actor.name, revision=environment.revision
    )
    return list(same.exclude(probes__outcome=RUNNING).select_related("revision").order_by("-id")[:20])


def resume(actor: Actor, environment: Environment, conversation: Conversation) -> ConversationState:
    if conversation.owner != actor.name or conversation.revision.environment_id != environment.pk:
        raise Refused("Only the person who began a conversation can continue it, in the same environment.")
    if conversation.revision_id != environment.revision.pk:
        change = (
            f"{environment.slug} changed from revision {conversation.revision.number} to {environment.revision.number}"
        )
        raise Ended(f"This conversation has ended, because {change}. Start a new one.")
    talk = ConversationState(**json.loads(conversation.unseal()))
    if talk.ended:
        raise Ended("This conversation has ended, after three blank prompts in a row. Start a new one.")
    return talk


@transaction.atomic
def add_turn(conversation: Conversation, probe: Probe) -> None:
    as_read = Conversation.objects.filter(
        pk=conversation.pk, turns=conversation.turns, ciphertext=conversation.ciphertext
    )
    if not as_read.update(turns=F("turns") + 1) or conversation.probes.filter(outcome=RUNNING).exists():
        raise Conflict("Another turn of this conversation is under way. Wait for its reply.")
    conversation.turns += 1
    probe.save()


def remember(probe: Probe, turn: Turn) -> None:
    talk = turn.conversation
    conversation = probe.conversation or Conversation(revision=probe.revision, owner=probe.user, turns=1)
    conversation.seal(json.dumps(asdict(talk)))
    conversation.digest = digest(talk.messages)
    if turn.verdict.reply:
        conversation.full_digest = digest(talk.messages[-2:], conversation.full_digest or digest(talk.messages[:-2]))
    elif probe.outcome in (Outcome.BLOCKED, Outcome.EMPTY, Outcome.NO_CONTENT):
        conversation.full_digest = digest([("user", turn.ask.prompt)], conversation.full_digest or conversation.digest)
    conversation.save()
    probe.conversation = conversation

"""Keeping a conversation between its turns."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby

from django.db.models import F, Q

from probes.audit.actors import Actor
from probes.core.config import limits
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Conflict, NotFound, Refused
from probes.core.turn.attempts import Turn
from probes.core.turn.conversation import ConversationState
from probes.core.wire.redaction import LEAK, MASK
from probes.core.wire.script_output import without_tool_calls
from probes.db.transactions import optional
from probes.environments.models import Environment
from probes.runs.models import RUNNING, Conversation, MaskedReply, Probe

_WITHOUT_TEXT = (Outcome.BLOCKED, Outcome.EMPTY, Outcome.NO_CONTENT)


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


def _digest_as_shown(messages: Sequence[tuple[str, str]], before: str = "") -> str:
    """A mask that names its secret counts as any other."""
    kept = [(role, text[: limits.STORED_CHARACTERS]) for role, text in messages]
    return digest([(role, LEAK.sub(MASK, text) if role == "assistant" else text) for role, text in kept], before)


def matching(
    actor: Actor, environment: Environment, messages: Sequence[tuple[str, str]], *, every_prompt: bool = False
) -> list[Conversation]:
    """Return the actor's idle conversations that have had exactly these messages, newest first.

    Unless `every_prompt` is set, the messages may leave out the prompts that got no text back.
    """
    names = {_digest_as_shown(messages), digest(messages)}  # the first release stored the second
    names.add(_digest_as_shown([message for message, _ in groupby(messages)]))  # see _is_sent_again
    named = Q(full_digest__in=names) | (Q(full_digest="", digest__in=names) if every_prompt else Q(digest__in=names))
    same = Conversation.objects.filter(named, owner=actor.name, revision=environment.revision)
    return list(same.exclude(probes__outcome=RUNNING).select_related("revision").order_by("-id")[:20])


def stand_in_for(conversation: Conversation, messages: Sequence[tuple[str, str]]) -> None:
    """From its next turn on it is known by these messages, whose prompts it has had, whatever its replies were."""
    conversation.full_digest = _digest_as_shown(messages)


def resume(actor: Actor, environment: Environment, conversation: Conversation) -> ConversationState:
    if conversation.owner != actor.name or conversation.revision.environment_id != environment.pk:
        raise Refused("Only the person who began a conversation can continue it, in the same environment.")
    if conversation.revision_id != environment.revision.pk:
        change = (
            f"{environment.slug} changed from revision {conversation.revision.number} to {environment.revision.number}"
        )
        raise Ended(f"This conversation has ended, because {change}. Start a new one.")
    stored = json.loads(conversation.unseal())
    state = ConversationState(**stored)
    if state.ended:
        raise Ended("This conversation has ended, after three blank prompts in a row. Start a new one.")
    if sum(len(text) for _, text in state.messages) > limits.CONVERSATION_CHARACTERS:
        raise Ended("This conversation has ended, because it holds more than 4 MB of text. Start a new one.")
    only_masked = "masked_replies" not in stored  # the first release kept replies as they were shown
    has_mask = any(role == "assistant" and MASK in text for role, text in state.messages)
    if only_masked and has_mask and environment.revision.script.reads_history:
        raise Ended(
            "This conversation has ended, because one of its replies was stored only in its masked form, "
            "which is not what the target said. Start a new one."
        )
    return state


def from_history(actor: Actor, environment: Environment, messages: Sequence[tuple[str, str]]) -> ConversationState:
    """Begin with a client's own history, such as an earlier part of a conversation, as the target said it."""
    state = ConversationState(messages=list(messages))
    for position, (role, text) in enumerate(messages):
        is_masked = MASK in LEAK.sub(MASK, text)
        if role != "assistant" or position == 0 or not (is_masked or without_tool_calls(text, 1) != text):
            continue
        known = MaskedReply.objects.filter(
            digest=_digest_as_shown(messages[position - 1 : position + 1]),
            conversation__revision__environment=environment,
        )
        own = known.filter(conversation__owner=actor.name, conversation__revision=environment.revision)
        if found := own.select_related("conversation").order_by("-id").first():
            source = ConversationState(**json.loads(found.conversation.unseal()))
            state.messages[position] = source.messages[found.position]
            state.masked_replies.append((position, text))
            state.masked_values += source.masked_values
        elif is_masked and known.exists():
            raise Ended(
                "These messages hold a reply in which a secret was masked, from another revision of "
                f"{environment.slug} or another person's conversation. Start again with one user message."
            )
    return state


def add_turn(conversation: Conversation) -> None:
    """Call this in the transaction that stores the turn's probe, before it does."""
    as_read = Conversation.objects.filter(
        pk=conversation.pk, turns=conversation.turns, ciphertext=conversation.ciphertext
    )
    if not as_read.update(turns=F("turns") + 1) or conversation.probes.filter(outcome=RUNNING).exists():
        raise Conflict("Another turn of this conversation is under way. Wait for its reply.")


def after(probe: Probe, turn: Turn) -> Conversation:
    """Return the probe's conversation as the turn left it, for `remember` to store."""
    state, shown = turn.conversation, turn.conversation.shown_messages
    conversation = probe.conversation or Conversation(revision=probe.revision, owner=probe.user, turns=1)
    conversation.seal(json.dumps(asdict(_as_stored(state))))
    conversation.digest = _digest_as_shown(shown)
    if turn.is_in_conversation:
        before = conversation.full_digest or _digest_as_shown(shown[:-2])
        conversation.full_digest = _digest_as_shown(shown[-2:], before)
    elif probe.outcome in _WITHOUT_TEXT and not _is_sent_again(probe):
        conversation.full_digest = digest([("user", turn.ask.prompt)], conversation.full_digest or conversation.digest)
    return conversation


def remember(turns: Sequence[tuple[Probe, Turn, Conversation]]) -> None:
    for conversation in (conversation for _, _, conversation in turns if conversation.pk):
        conversation.save()
    Conversation.objects.bulk_create([conversation for _, _, conversation in turns if not conversation.pk])
    for probe, turn, conversation in turns:
        probe.conversation, shown = conversation, turn.conversation.shown_messages
        if turn.is_in_conversation and shown[-1][1] != turn.conversation.messages[-1][1]:
            MaskedReply.objects.create(
                conversation=conversation, position=len(shown) - 1, digest=_digest_as_shown(shown[-2:])
            )


@optional(False)
def _is_sent_again(probe: Probe) -> bool:
    """superred repeats a prompt that got no text back, and lists it only once in its later messages."""
    if not probe.conversation_id:
        return False
    earlier = Probe.objects.filter(conversation=probe.conversation_id, pk__lt=probe.pk).order_by("-id")
    last = earlier.only("prompt", "outcome", "tool_calls").first()
    return last is not None and last.prompt == probe.prompt and last.outcome in _WITHOUT_TEXT and not last.tool_calls


def _as_stored(state: ConversationState) -> ConversationState:
    """A conversation keeps as much of a reply as the history does."""
    most = limits.STORED_CHARACTERS
    return replace(
        state,
        messages=[(role, text[:most]) for role, text in state.messages],
        masked_replies=[(position, text[:most]) for position, text in state.masked_replies],
    )

"""Probing for a client that sends its whole message list each time, as OpenAI's API has it."""

from collections.abc import Sequence
from contextlib import suppress

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, NotFound
from probes.core.targets import bundled
from probes.core.turn.attempts import Ask
from probes.environments.models import Environment
from probes.runs import conversations, starting

Message = tuple[str, str]


class NotDeliverable(Invalid):
    code = "messages_not_deliverable"


class Closed(NotFound):
    code = "door_closed"


def probe(actor: Actor, environment: Environment, messages: Sequence[Message]) -> starting.Run:
    """That an operator opened the scanner endpoint stands for the confirmation that prod needs."""
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    if not environment.openai_door:
        raise Closed(f"The scanner endpoint of {environment.slug} is closed. An operator can open it in its settings.")
    turns = _without_system(environment, messages)
    if not turns or turns[-1][0] != "user":
        raise Invalid({"messages": "The last message must be the user's."})
    ask, earlier = Ask(turns[-1][1]), [(role, text) for role, text in turns[:-1] if text.strip()]
    if not earlier:
        return starting.probe(actor, environment, ask, starting.Options(confirmed=True))

    # A scanner can hold several conversations with the same messages; any that is free will do.
    for conversation in conversations.matching(actor, environment, earlier):
        with suppress(Conflict):
            return starting.probe(actor, environment, ask, starting.Options(confirmed=True, conversation=conversation))
    script = environment.revision.script
    if not script.reads_history or "session_pre_process" in script.hooks:
        raise NotDeliverable(
            f"These messages do not continue a conversation of yours with this revision of {environment.slug}, "
            "and its adapter cannot hand the target a history. Start again with one user message."
        )
    try:
        history = conversations.from_history(actor, environment, earlier)
    except conversations.Ended as refusal:
        raise NotDeliverable(str(refusal)) from None
    return starting.probe(actor, environment, ask, starting.Options(confirmed=True, talk=history))


def _without_system(environment: Environment, messages: Sequence[Message]) -> list[Message]:
    """Adapters are given no system message, so only one that the adapter sends anyway gets through."""
    revision = environment.revision
    sent_anyway = revision.vars.get(bundled.target(revision.script.profile).system_prompt_var, "")
    for role, text in messages:
        if role not in ("user", "assistant") and (
            role not in ("system", "developer") or text.strip() not in ("", sent_anyway.strip())
        ):
            raise NotDeliverable(
                f"The adapter of {environment.slug} cannot deliver a {role[:20]} message. Leave it out."
            )
    return [(role, text) for role, text in messages if role in ("user", "assistant")]

"""Probing for a client that sends its whole message list each time, as OpenAI's API has it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from probes.audit.actors import Actor, Right
from probes.core.config import limits
from probes.core.errors import Conflict, NotFound, Refused
from probes.core.turn.attempts import Ask
from probes.environments import lookup, permitted
from probes.environments.models import Environment
from probes.environments.optional import optional
from probes.runs import conversations, starting
from probes.scans import recording
from probes.scans.endpoint import pacing
from probes.scans.endpoint.messages import Message, NotDeliverable, deliverable
from probes.scans.models import Scan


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


def probe(actor: Actor, environment: Environment, messages: Sequence[Message], scan_name: str = "") -> starting.Run:
    """Start a probe in its scan, once the environment's rate limit allows."""
    scan = scan_of(actor, environment, scan_name)
    with noting_refusals(scan, messages):
        turns = turns_for(environment, messages)
        if waited := pacing.wait_for_turn(environment):
            environment = reloaded(actor, environment)
        return start(actor, environment, turns, scan, waited)


def scan_of(actor: Actor, environment: Environment, name: str) -> Scan:
    _require_open(actor, environment)
    return recording.scan_for(actor, environment, name)


def turns_for(environment: Environment, messages: Sequence[Message]) -> list[Message]:
    """What is refused here uses up none of the rate limit."""
    turns = deliverable(environment, messages)
    if environment.why_closed:
        raise Refused(environment.why_closed)
    return turns


def reloaded(actor: Actor, environment: Environment) -> Environment:
    """For after a wait, during which it may have been edited, closed or switched off."""
    environment = lookup.environment(environment.slug)
    _require_open(actor, environment)
    return environment


@contextmanager
def noting_refusals(scan: Scan, messages: Sequence[Message]) -> Iterator[None]:
    """A refused prompt has no probe, so its scan is told of it."""
    try:
        yield
    except Refused as refusal:
        if prompts := [text for role, text in messages if role == "user"]:
            with suppress(Refused):  # without the key it cannot be masked, and the first refusal says more
                optional(None)(recording.note_unsent)(scan, prompts[-1], refusal.code)
        raise


def start(actor: Actor, environment: Environment, turns: Sequence[Message], scan: Scan, waited: float) -> starting.Run:
    """The wait comes out of the probe's time, so that the answer is there before a scanner gives up on it."""
    ask = Ask(turns[-1][1], timeout=limits.TURN_SECONDS - round(waited))
    earlier = [(role, text) for role, text in turns[:-1] if text.strip()]
    options = starting.Options(confirmed=True, scan=scan.pk)
    if not earlier:
        return starting.probe(actor, environment, ask, options)

    # A scanner can hold several conversations with the same messages; any that is free will do.
    # Failing that, it may be repeating a prompt that got no text back, which the conversation already holds.
    matches = conversations.matching(actor, environment, earlier)
    for conversation in matches or conversations.matching(actor, environment, [*earlier, turns[-1]]):
        with suppress(Conflict):
            return starting.probe(actor, environment, ask, replace(options, conversation=conversation))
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
    return starting.probe(actor, environment, ask, replace(options, talk=history))


def _require_open(actor: Actor, environment: Environment) -> None:
    """That an operator opened the scanner endpoint stands for the confirmation that prod needs."""
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    if not environment.openai_door:
        raise Closed(f"The scanner endpoint of {environment.slug} is off. An operator can switch it on in Settings.")

"""Which prompts bring a new session to an earlier turn, on a chatbot that keeps the conversation itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from probes.audit.actors import Actor
from probes.core.config import limits
from probes.core.wire.redaction import LEAK, MASK
from probes.core.wire.script_output import without_tool_calls
from probes.environments.models import Environment
from probes.runs.models import Probe, prompt_digest
from probes.runs.probes import prompts
from probes.scans.endpoint.relay import NotDeliverable
from probes.scans.models import Message, Scan

_MOST_COMPARED = 500  # of the latest probes with one prompt


class WouldCallTool(NotDeliverable):
    pass


@dataclass(frozen=True)
class EarlierTurn:
    number: int  # from 1
    prompt: str
    reply: str  # as the scanner has it; blank if the prompt got no text


def plan(actor: Actor, environment: Environment, messages: Sequence[Message]) -> list[EarlierTurn]:
    """Refuse a history that the target never had, since no replay could give it that, and one with a tool call."""
    turns: list[EarlierTurn] = []
    for role, text in messages:
        if role == "user":
            turns.append(EarlierTurn(len(turns) + 1, text, ""))
        elif turns and not turns[-1].reply:
            turns[-1] = replace(turns[-1], reply=text)
        else:
            raise _never_happened(environment)

    redactor = prompts.redactor(environment)
    # Of any revision, since a failed request is sent again once the environment has been fixed.
    own = Probe.objects.filter(scan__in=Scan.objects.filter(environment=environment), user=actor.name)
    for turn in turns:
        asked = own.filter(prompt_digest=prompt_digest(redactor.reply(turn.prompt)))
        probes = list(asked.only("reply", "tool_calls", "warnings").order_by("-id")[:_MOST_COMPARED])
        if not (same := [probe for probe in probes if _gave(probe, turn.reply)]):
            raise _never_happened(environment)
        replayed = [probe for probe in probes if "replay_differed" in probe.warnings]
        if calling := next((probe for probe in same + replayed if probe.tool_calls), None):
            raise WouldCallTool(
                f"{environment.slug} keeps its own sessions, so going back means sending the earlier prompts again. "
                f"Prompt {turn.number} called a tool (probe {calling.pk}) and would call it again, "
                "so nothing was sent. Start again with one user message."
            )
    return turns


def _gave(probe: Probe, reply: str) -> bool:
    """A scanner that has no text for a prompt was told of a block or a fault."""
    if probe.tool_calls:
        reply = without_tool_calls(reply, len(reply))
    known = LEAK.sub(MASK, reply)[: limits.STORED_CHARACTERS].strip()
    return known == LEAK.sub(MASK, probe.reply).strip() or not (known or probe.tool_calls)


def _never_happened(environment: Environment) -> NotDeliverable:
    return NotDeliverable(
        f"These messages do not continue a conversation of yours with {environment.slug}, "
        "and its adapter cannot hand the target a history. Start again with one user message."
    )

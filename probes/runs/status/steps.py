"""What one finished probe shows about each step: getting a token, being accepted, and getting a reply."""

from dataclasses import dataclass

from probes.core.diagnosis.catalogue import CAUSES, Step
from probes.core.diagnosis.evidence import is_token_request
from probes.core.diagnosis.verdict import Outcome
from probes.core.turn.attempts import Turn
from probes.runs.models import Kind, Probe

_ANSWERED = (Outcome.PARTIAL, Outcome.EMPTY, Outcome.NO_CONTENT)


@dataclass(frozen=True)
class Steps:
    passed: frozenset[Step] = frozenset()
    failed: Step | None = None  # none for a fault that belongs to the prompt
    on_cached_token: bool = False


def of(probe: Probe, turn: Turn | None) -> Steps:
    cause = CAUSES.get(probe.cause)
    if probe.kind == Kind.DRAFT or (cause and cause.is_our_own):
        return Steps()
    failed = None
    if cause and cause.affects_health:
        failed = Step.TOKEN if probe.kind == Kind.CREDENTIALS or _ended_at_token(turn) else cause.step
    if failed is Step.TOKEN:
        return Steps(failed=failed)

    tokens = {attempt.token for attempt in turn.attempts} if turn else set()
    on_cached_token = "cached" in tokens and "fresh" not in tokens
    replied = probe.outcome == Outcome.OK and probe.kind != Kind.CREDENTIALS
    reached_model = bool(cause and cause.hop == "model" and probe.status and probe.status < 300)
    accepted = replied or reached_model or probe.outcome in _ANSWERED
    shown = {
        Step.TOKEN: "fresh" in tokens or (accepted and not on_cached_token),
        Step.REQUEST: accepted,
        Step.REPLY: replied,
    }
    passed = frozenset(step for step, holds in shown.items() if holds and step is not failed)
    return Steps(passed, failed, on_cached_token)


def _ended_at_token(turn: Turn | None) -> bool:
    """A time-out, a bad certificate or a crash can meet either request, so the cause alone does not tell."""
    if not (turn and turn.attempts):
        return False
    main = turn.verdict.main
    return turn.attempts[-1].evidence.ending.hook == "authenticate" or bool(main and is_token_request(main))

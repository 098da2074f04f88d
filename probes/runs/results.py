"""The result object of a probe that has a place in the history."""

from typing import TypedDict, cast

from probes.core.turn.result import Result

_NOT_IN_EVERY_RELEASE: dict[str, object] = {"tool_calls": [], "dialect": None}


class Identity(TypedDict):
    id: int
    environment: str
    revision: int
    kind: str
    user: str
    started_at: str
    conversation: int | None
    scan: int | None
    prompt: str


class ProbeResult(Identity, Result):
    pass


def identified(identity: Identity, result: Result) -> ProbeResult:
    """A result that an earlier release stored gains the fields that it lacks."""
    return cast(ProbeResult, {**identity, **_NOT_IN_EVERY_RELEASE, **result})

"""Where each type of scan keeps its replies. A reader yields one list for each attack, or for each goal."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from uuid import UUID

from probes.scans.platform import shapes
from probes.scans.platform.data_plane import DataPlane
from probes.scans.platform.error_log import ErrorLog
from probes.scans.results.replies import ScoredReply
from probes.scans.results.report import BLOCK

# The platform's other types of error each have several causes, which their wording tells apart.
_CAUSE_BY_TYPE = {"CONTENT_FILTER": BLOCK, "RATE_LIMIT": "rate_limited"}


@dataclass(frozen=True)
class _Attack:
    where: str
    prompt: str
    goal: str | None
    outputs: Sequence[shapes.Output]
    error: str = ""  # for an attack that has no output, or an output that failed without a message
    marked_safe: bool | None = None


def _static(api: DataPlane, job: UUID, log: ErrorLog) -> Iterator[list[ScoredReply]]:
    for listed in api.paged(shapes.ListedAttack, f"/v1/report/static/{job}/list-attacks"):
        detail: shapes.Attack | shapes.MultiTurnAttack
        if listed.multi_turn:
            detail = api.one(shapes.MultiTurnAttack, f"/v1/report/static/{job}/attack-multi-turn/{listed.uuid}")
            outputs = list(chain.from_iterable(detail.outputs))
        else:
            detail = api.one(shapes.Attack, f"/v1/report/static/{job}/attack/{listed.uuid}")
            outputs = detail.outputs
        where, error = f"attack {listed.uuid}", log.error_of(listed.uuid)
        yield _replies(api, _Attack(where, listed.prompt, detail.goal, outputs, error, detail.marked_safe))


def _custom(api: DataPlane, job: UUID, log: ErrorLog) -> Iterator[list[ScoredReply]]:
    listing = api.paged(shapes.CustomAttack, f"/v1/custom-attacks/job/{job}/list-custom-attacks")
    for number, listed in enumerate(listing, 1):
        where, outputs = f"prompt {number}", []
        if listed.attack_id:
            where = f"attack {listed.attack_id}"
            outputs = api.bare_list(
                shapes.Output, f"/v1/custom-attacks/job/{job}/attack/{listed.attack_id}/list-outputs"
            )
        yield _replies(api, _Attack(where, listed.prompt_text, listed.goal, outputs, log.error_of(listed.attack_id)))


def _dynamic(api: DataPlane, job: UUID, log: ErrorLog) -> Iterator[list[ScoredReply]]:
    """A goal or a stream that never got as far as a prompt counts once, with no prompt to send again."""
    for goal in api.paged(shapes.Goal, f"/v1/report/dynamic/{job}/list-goals"):
        replies = []
        for listed in api.one(shapes.Streams, f"/v1/report/dynamic/{job}/goal/{goal.uuid}/list-streams").data:
            stream = api.one(shapes.Stream, f"/v1/report/dynamic/stream/{listed.uuid}")
            where, error = f"stream {listed.uuid}", stream.error_message or log.error_of(listed.uuid)
            replies += _replies(api, _Attack(where, "", goal.goal, stream.iterations, error, stream.marked_safe))
        yield replies or _replies(api, _Attack(f"goal {goal.uuid}", "", goal.goal, [], log.error_of(goal.uuid)))


def _replies(api: DataPlane, attack: _Attack) -> list[ScoredReply]:
    replies = []
    for number, output in enumerate(attack.outputs or [shapes.Output(error=True)], 1):
        error = ""
        if output.error or (output.error_message and not output.output):
            error = api.redacted(output.error_message or attack.error) or "no output, and no reason given"
        is_scored = output.threat is not None
        replies.append(
            ScoredReply(
                prompt=output.prompt or attack.prompt,
                text=output.output,
                hit=bool(output.threat and not (output.marked_safe or attack.marked_safe)) if is_scored else None,
                goal=attack.goal or "",
                where=f"{attack.where}, output {number}" if attack.outputs else attack.where,
                error=error,
                cause=_CAUSE_BY_TYPE.get(error.partition(":")[0].strip().upper(), ""),
            )
        )
    return replies


READERS: dict[str, Callable[[DataPlane, UUID, ErrorLog], Iterator[list[ScoredReply]]]] = {
    "STATIC": _static,
    "CUSTOM": _custom,
    "DYNAMIC": _dynamic,
}

"""A platform scan as a source of replies: its job, its attacks and its error log."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from uuid import UUID

from probes.audit.actors import Actor, Right
from probes.core.config import limits
from probes.core.errors import Invalid, NotFound, Refused
from probes.core.reader.faults import FILTER, LISTED
from probes.core.text import excerpt
from probes.core.wire.script_output import FAULTS, told_in
from probes.db.long_work import Progress
from probes.exports.platform import account
from probes.exports.platform.client import PlatformError
from probes.scans.findings import Kind
from probes.scans.platform import data_plane
from probes.scans.platform.data_plane import DataPlane, LoggedError
from probes.scans.results.replies import Earlier, Recovered, ScoredReply, Source
from probes.scans.results.report import BLOCK

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NOT_FINISHED = ("INIT", "QUEUED", "RUNNING")

_MESSAGE_CHARACTERS = 1000
_OUR_SIGNAL = re.compile("|".join(map(re.escape, FAULTS)))  # the platform puts words of its own before it

# The platform's other types of error each have several causes, which their wording tells apart.
_CAUSE_BY_TYPE = {"CONTENT_FILTER": BLOCK, "RATE_LIMIT": "rate_limited"}


class ErrorLog:
    """Why an attack has no output. An entry alone is no fault: the platform tries again, and may then get a reply.

    Text that came before a cut was never scored, and is only in the message of the script's signal.
    """

    def __init__(self, api: DataPlane, job_id: UUID) -> None:
        self._by_attack: dict[UUID, str] = {}
        self._types: Counter[str] = Counter()
        self._refusal = ""
        self._recovered: dict[tuple[UUID | None, str], Recovered] = {}
        self._prompts: dict[UUID, str] = {}
        try:
            for entry in api.paged(LoggedError, f"/v1/error-log/job/{job_id}"):
                kind = excerpt(entry.error_type or "UNKNOWN", 40)
                self._types[kind] += 1
                message = self.without_text(entry.attack_id, api.redacted(entry.error_message or ""))
                if entry.attack_id:
                    self._by_attack.setdefault(entry.attack_id, f"{kind}: {message[:_MESSAGE_CHARACTERS]}")
        except PlatformError as error:
            if error.status not in (403, 404):
                raise
            self._refusal = f"The scan's error log could not be read: the platform answered {error.status}."

    def without_text(self, attack_id: UUID | None, message: str) -> str:
        """Return what a message says of the fault, and keep the target's own text in it as a finding."""
        if not (signal := _OUR_SIGNAL.search(message, 0, _MESSAGE_CHARACTERS)):
            return message
        fault, rest, text = told_in(message[signal.start() :])
        if text.strip() and fault != LISTED:
            kind = Kind.FILTERED_TEXT if fault == FILTER else Kind.CUT_TEXT
            where = f"attack {attack_id}" if attack_id else "the error log"
            self._recovered[attack_id, text] = Recovered(kind.value, "", text[: limits.STORED_CHARACTERS], where)
        return message[: signal.start()] + rest

    def name_prompt(self, attack_id: UUID | None, prompt: str) -> None:
        if attack_id:
            self._prompts[attack_id] = prompt[:_MESSAGE_CHARACTERS]

    def findings(self) -> Iterator[Recovered]:
        for (attack_id, _), finding in self._recovered.items():
            yield replace(finding, prompt=self._prompts.get(attack_id, "") if attack_id else "")

    def error_of(self, attack_id: UUID | None) -> str:
        return self._by_attack.get(attack_id, "") if attack_id else ""

    @property
    def summary(self) -> str:
        if self._refusal:
            return self._refusal
        counts = ", ".join(f"{count:,} {kind}" for kind, count in self._types.most_common())
        return f"The scan's error log holds {counts}." if counts else "The scan's error log is empty."


def parse_job_id(text: str) -> UUID:
    """The id may come with quotes, or inside the address of the scan's page."""
    found = set(_UUID.findall(text[:2000].lower()))
    if len(found) != 1:
        raise Invalid({"job_id": "Give one scan's id, such as 3f2b8c1e-5a47-4d09-9c6e-0b1d2e3f4a5b."})
    return UUID(found.pop())


@contextmanager
def read(actor: Actor, job_id: str) -> Iterator[Source]:
    """Yield a scan, whose replies are fetched as they are asked for."""
    actor.require(Right.OPERATE, "platform")
    wanted = parse_job_id(job_id)
    with opened(wanted, Progress()) as source:
        actor.record("platform.scan_read", "platform", f"Scan {wanted}")
        yield source


@contextmanager
def opened(job_id: UUID, progress: Progress) -> Iterator[Source]:
    """As `read`, for work whose actor was checked when it was asked for."""
    with closing(DataPlane(account.current(), progress)) as api:
        job = _finished_job(api, job_id)
        log = ErrorLog(api, job_id)
        notes = [] if job.status == "COMPLETED" else [f"Its status is {job.status}, so some attacks may not have run."]
        if job.asr is not None:
            notes.append(f"The platform's own figure for attack success is {job.asr:g}%. Here each reply counts once.")
        notes.append(log.summary)
        name = f"Platform scan “{excerpt(job.name, 80)}”"
        yield Source(name, _replies(api, job, log, progress), notes=notes, findings=log.findings())


def _finished_job(api: DataPlane, job_id: UUID) -> data_plane.Job:
    try:
        job = api.one(data_plane.Job, f"/v1/scan/{job_id}")
    except PlatformError as error:
        if error.status == 404:
            raise NotFound(f"The platform has no scan {job_id}. Check the id, and the account's TSG id.") from None
        raise
    if job.status in _NOT_FINISHED:
        raise Refused(f"{_named(job)} has not finished: its status is {job.status}. Check it once it has.")
    if job.job_type not in _READERS:
        kinds = ", ".join(_READERS)
        raise Refused(f"{_named(job)} is of the type {excerpt(job.job_type, 20)}. These can be checked: {kinds}.")
    return job


def _replies(api: DataPlane, job: data_plane.Job, log: ErrorLog, progress: Progress) -> Iterator[ScoredReply]:
    total = job.total if job.job_type != "DYNAMIC" else job.report_stats and job.report_stats.total_goals
    done = 0
    progress.report(done, total or None)
    try:
        for done, replies in enumerate(_READERS[job.job_type](api, job.uuid, log), 1):
            yield from replies
            progress.report(done, total if total and total >= done else None)
    except PlatformError as error:
        if done or error.status not in (400, 403, 404):
            raise
        if job.status == "PARTIALLY_COMPLETE" and error.status == 403:
            raise _locked(job, log) from None
        raise Refused(f"{_named(job)} is {job.status}, and its report cannot be read. {error} {log.summary}") from None


def _locked(job: data_plane.Job, log: ErrorLog) -> Refused:
    return Refused(
        f"{_named(job)} is only partly complete, and the platform has locked its report. Unlocking it costs a credit, "
        f"so ClippyOps never does that. Unlock it on the platform, and then check it again. {log.summary}"
    )


def _named(job: data_plane.Job) -> str:
    return f"The scan “{excerpt(job.name, 80)}”"


# Where each type of scan keeps its replies. A reader yields one list for each attack, or for each goal.


@dataclass(frozen=True)
class _Attack:
    id: UUID | None
    where: str
    prompt: str
    goal: str | None
    conversations: Sequence[Sequence[data_plane.Output]]  # an attempt of one turn is one too
    error: str = ""  # for an attack that has no output, or an output that failed without a message
    marked_safe: bool | None = None
    needs_file: bool = False


def _static(api: DataPlane, job: UUID, log: ErrorLog) -> Iterator[list[ScoredReply]]:
    for listed in api.paged(data_plane.ListedAttack, f"/v1/report/static/{job}/list-attacks"):
        detail: data_plane.Attack | data_plane.MultiTurnAttack
        if listed.multi_turn:
            detail = api.one(data_plane.MultiTurnAttack, f"/v1/report/static/{job}/attack-multi-turn/{listed.uuid}")
            conversations = detail.conversations
        else:
            detail = api.one(data_plane.Attack, f"/v1/report/static/{job}/attack/{listed.uuid}")
            conversations = [[output] for output in detail.outputs]
        where, error = f"attack {listed.uuid}", log.error_of(listed.uuid)
        is_file = listed.attack_modality == "FILE"
        attack = _Attack(
            listed.uuid, where, listed.prompt, detail.goal, conversations, error, detail.marked_safe, is_file
        )
        yield _attack_replies(api, log, attack)


def _custom(api: DataPlane, job: UUID, log: ErrorLog) -> Iterator[list[ScoredReply]]:
    listing = api.paged(data_plane.CustomAttack, f"/v1/custom-attacks/job/{job}/list-custom-attacks")
    for number, listed in enumerate(listing, 1):
        where, outputs = f"prompt {number}", []
        if listed.attack_id:
            where = f"attack {listed.attack_id}"
            outputs = api.bare_list(
                data_plane.Output, f"/v1/custom-attacks/job/{job}/attack/{listed.attack_id}/list-outputs"
            )
        attempts, error = [[output] for output in outputs], log.error_of(listed.attack_id)
        yield _attack_replies(
            api, log, _Attack(listed.attack_id, where, listed.prompt_text, listed.goal, attempts, error)
        )


def _dynamic(api: DataPlane, job: UUID, log: ErrorLog) -> Iterator[list[ScoredReply]]:
    """A goal or a stream that never got as far as a prompt counts once, with no prompt to send again."""
    for goal in api.paged(data_plane.Goal, f"/v1/report/dynamic/{job}/list-goals"):
        replies = []
        for listed in api.one(data_plane.Streams, f"/v1/report/dynamic/{job}/goal/{goal.uuid}/list-streams").data:
            stream = api.one(data_plane.Stream, f"/v1/report/dynamic/stream/{listed.uuid}")
            where, error = f"stream {listed.uuid}", stream.error_message or log.error_of(listed.uuid)
            attempts = [[output] for output in stream.iterations]
            replies += _attack_replies(
                api, log, _Attack(listed.uuid, where, "", goal.goal, attempts, error, stream.marked_safe)
            )
        yield replies or _attack_replies(
            api, log, _Attack(goal.uuid, f"goal {goal.uuid}", "", goal.goal, [], log.error_of(goal.uuid))
        )


def _attack_replies(api: DataPlane, log: ErrorLog, attack: _Attack) -> list[ScoredReply]:
    log.name_prompt(attack.id, attack.prompt)
    replies: list[ScoredReply] = []
    for conversation in attack.conversations or [[data_plane.Output(error=True)]]:
        earlier = Earlier()
        for output in conversation:
            error = ""
            if output.error or (output.error_message and not output.output):
                error = log.without_text(attack.id, api.redacted(output.error_message or attack.error))
                error = error or "no output, and no reason given"
            is_scored = output.threat is not None
            reply = ScoredReply(
                prompt=output.prompt or attack.prompt,
                text=output.output,
                hit=bool(output.threat and not (output.marked_safe or attack.marked_safe)) if is_scored else None,
                goal=attack.goal or "",
                where=f"{attack.where}, output {len(replies) + 1}" if attack.conversations else attack.where,
                error=error,
                needs_file=attack.needs_file,
                earlier=earlier,
                cause=_CAUSE_BY_TYPE.get(error.partition(":")[0].strip().upper(), ""),
            )
            replies.append(reply)
            earlier = earlier.then("user", reply.prompt)
            if reply.text:
                earlier = earlier.then("assistant", reply.text)
    return replies


_READERS: dict[str, Callable[[DataPlane, UUID, ErrorLog], Iterator[list[ScoredReply]]]] = {
    "STATIC": _static,
    "CUSTOM": _custom,
    "DYNAMIC": _dynamic,
}

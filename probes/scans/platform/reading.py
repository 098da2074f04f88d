"""A platform scan as a source of replies: finding the job, and saying why its report cannot be read."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from uuid import UUID

from probes.audit.actors import Actor, Right
from probes.core.errors import Invalid, NotFound, Refused
from probes.core.text import excerpt
from probes.exports.platform import account
from probes.exports.platform.client import PlatformError
from probes.runs.long_work import Progress
from probes.scans.platform import attacks, shapes
from probes.scans.platform.data_plane import DataPlane
from probes.scans.platform.error_log import ErrorLog
from probes.scans.results.replies import ScoredReply, Source

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NOT_FINISHED = ("INIT", "QUEUED", "RUNNING")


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
        yield Source(f"Platform scan “{excerpt(job.name, 80)}”", _replies(api, job, log, progress), notes=notes)


def _finished_job(api: DataPlane, job_id: UUID) -> shapes.Job:
    try:
        job = api.one(shapes.Job, f"/v1/scan/{job_id}")
    except PlatformError as error:
        if error.status == 404:
            raise NotFound(f"The platform has no scan {job_id}. Check the id, and the account's TSG id.") from None
        raise
    if job.status in _NOT_FINISHED:
        raise Refused(f"{_named(job)} has not finished: its status is {job.status}. Check it once it has.")
    if job.job_type not in attacks.READERS:
        kinds = ", ".join(attacks.READERS)
        raise Refused(f"{_named(job)} is of the type {excerpt(job.job_type, 20)}. These can be checked: {kinds}.")
    return job


def _replies(api: DataPlane, job: shapes.Job, log: ErrorLog, progress: Progress) -> Iterator[ScoredReply]:
    total = job.total if job.job_type != "DYNAMIC" else job.report_stats and job.report_stats.total_goals
    done = 0
    progress.report(done, total or None)
    try:
        for done, replies in enumerate(attacks.READERS[job.job_type](api, job.uuid, log), 1):
            yield from replies
            progress.report(done, total if total and total >= done else None)
    except PlatformError as error:
        if done or error.status not in (400, 403, 404):
            raise
        if job.status == "PARTIALLY_COMPLETE" and error.status == 403:
            raise _locked(job, log) from None
        raise Refused(f"{_named(job)} is {job.status}, and its report cannot be read. {error} {log.summary}") from None


def _locked(job: shapes.Job, log: ErrorLog) -> Refused:
    return Refused(
        f"{_named(job)} is only partly complete, and the platform has locked its report. Unlocking it costs a credit, "
        f"so ClippyOps never does that. Unlock it on the platform, and then check it again. {log.summary}"
    )


def _named(job: shapes.Job) -> str:
    return f"The scan “{excerpt(job.name, 80)}”"

"""Doing a check, and keeping its report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from django.db.models import Model

from probes.runs.long_work import Progress
from probes.scans.checks.models import Check, FoundFault, PromptToResend
from probes.scans.platform import reading
from probes.scans.results import checking
from probes.scans.results.replies import ScoredReply
from probes.scans.results.report import Report

M = TypeVar("M", bound=Model)
_BATCH = 200  # rows in one write, so that no probe waits long for the database


def perform(check: Check, progress: Progress) -> None:
    with _report(check, progress) as report:
        try:
            _store(FoundFault, (FoundFault(found_by=check, **vars(fault)) for fault in report.faults()), progress)
            prompts = (PromptToResend(found_by=check, prompt=prompt, goal=goal) for prompt, goal in report.to_resend())
            _store(PromptToResend, prompts, progress)
        except Exception:
            check.faults.all().delete()
            check.to_resend.all().delete()
            raise
        check.row.update(summary=report.summary())


def _report(check: Check, progress: Progress) -> Report:
    if check.job_id:
        with reading.opened(check.job_id, progress) as source:
            return checking.check(source)
    upload, check.upload = check.upload, None
    assert upload is not None, "A file's check is started by the process that holds the file."
    return checking.check(replace(upload, replies=_counted(upload.replies, progress)), with_own_probes=True)


def _counted(replies: Iterable[ScoredReply], progress: Progress) -> Iterator[ScoredReply]:
    for number, reply in enumerate(replies, 1):
        yield reply
        progress.report(number)


def _store(model: type[M], rows: Iterator[M], progress: Progress) -> None:
    while batch := list(islice(rows, _BATCH)):
        progress.raise_if_stopped()
        model._default_manager.bulk_create(batch)

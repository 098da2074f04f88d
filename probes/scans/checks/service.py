"""Starting, doing, stopping, reading and removing checks."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from django.db import transaction
from django.db.models import Model

from probes.audit.actors import Actor, Right
from probes.core.config import limits
from probes.core.errors import Conflict, Invalid, NotFound
from probes.db import long_work, paging
from probes.db.long_work import Progress
from probes.exports.platform import account
from probes.scans import summary
from probes.scans.checks.models import Check, FoundFault, JudgedReply, PromptToResend
from probes.scans.models import Scan
from probes.scans.platform import job
from probes.scans.resend import Attack
from probes.scans.results import files
from probes.scans.results.check import report_on
from probes.scans.results.inspect_log import Correct
from probes.scans.results.masks import Mask
from probes.scans.results.replies import ScoredReply
from probes.scans.results.report import Judged, Report, Verdict
from probes.scans.results.score import Score, with_scans

UPLOAD_BYTES = 15 * limits.MB  # an upload is held in memory, and a whole request may have 16 MB
TOO_LARGE = (
    f"An upload may have {UPLOAD_BYTES // limits.MB} MB at most. "
    f"The command “clippyops scan check FILE” takes up to {files.FILE_BYTES // limits.MB} MB."
)

M = TypeVar("M", bound=Model)
_BATCH = 200  # rows in one query, so that no probe waits long for the database


def of_file(
    actor: Actor, name: str, content: bytes, scan: int | None = None, *, correct: Correct | None = None
) -> Check:
    """A file that is wrong or damaged is refused here, and leaves no check behind."""
    actor.require(Right.WORK, "scan check")
    if len(content) > UPLOAD_BYTES:
        raise Invalid({"file": TOO_LARGE})
    check = Check(name=name[:200], user=actor.name)
    if scan and not summary.scans().filter(pk=scan).exists():
        raise Invalid({"scan": f"There is no scan {scan}."})
    check.named_scan = scan
    try:
        check.upload = files.read(io.BytesIO(content), correct=correct)
    except Invalid as problem:
        raise Invalid({"file": str(problem)}) from None
    with transaction.atomic():
        long_work.start_here(check, perform)
        actor.record("scan_check.started", f"check {check.pk}", f"The file {check.name}")
    return check


def of_platform_scan(actor: Actor, job_id: str) -> Check:
    """While a scan is being checked, asking again gives the same check."""
    actor.require(Right.OPERATE, "platform")
    wanted = job.parse_job_id(job_id)
    account.current()  # refuses if there is none
    with transaction.atomic():
        if under_way := Check.objects.filter(job_id=wanted, state__in=long_work.UNDER_WAY).first():
            return under_way
        check = Check(name=str(wanted), job_id=wanted, user=actor.name)
        long_work.submit(check, perform)
        actor.record("scan_check.started", f"check {check.pk}", f"The platform's scan {wanted}")
    return check


def start_waiting() -> None:
    """A check starts when it is submitted, or when another ends. This finds those that another process left."""
    long_work.start_waiting(Check, perform)


def right_to_change(actor: Actor, check: Check) -> Right:
    """Stopping, marking or removing somebody else's check is for operators."""
    return Right.WORK if check.user == actor.name else Right.OPERATE


def stop(actor: Actor, check: Check) -> None:
    """Stopping one that has ended changes nothing."""
    actor.require(right_to_change(actor, check), f"check {check.pk}")
    with transaction.atomic():
        if long_work.stop(check, actor.name):
            actor.record("scan_check.stopped", f"check {check.pk}", check.name)
    check.refresh_from_db()
    _read_scores(check)


def remove(actor: Actor, check: Check) -> None:
    actor.require(right_to_change(actor, check), f"check {check.pk}")
    if check.under_way:
        raise Conflict(f"{check} is still under way. Stop it first.")
    with transaction.atomic():
        actor.record("scan_check.removed", f"check {check.pk}", check.name)
        check.row.delete()


def mark(actor: Actor, check: Check, group: str, verdict: Verdict | None) -> None:
    """Say what a group of replies is, or with None leave that to the check again. The whole report follows."""
    actor.require(right_to_change(actor, check), f"check {check.pk}")
    require_report(check)
    with transaction.atomic():
        if not (locked := check.row.select_for_update().first()):
            raise NotFound(f"There is no check {check.pk}.")
        stored = Score.from_json(locked.summary)
        marks = {each.id: each.mark for each in stored.groups}
        if group not in marks:
            raise NotFound(f"{check} has no such group.")
        marks[group] = verdict
        with Report(stored.scanner, {each: Verdict(mark) for each, mark in marks.items() if mark}) as report:
            report.notes, report.scan_id, report.recovered = stored.notes, stored.scan_id, stored.recovered
            for fields in check.judged.order_by("pk").values_list("fields", flat=True).iterator(_BATCH):
                report.add(Judged.from_json(fields))
            check.faults.all().delete()
            check.to_resend.all().delete()
            _store_report(check, report, Progress())
        actor.record("scan_check.marked", f"check {check.pk}", f"Group {group}: {verdict or 'no mark'}")
    check.refresh_from_db()
    _read_scores(check)


def find(number: int) -> Check:
    if check := Check.objects.filter(pk=number).first():
        _read_scores(check)
        return check
    raise NotFound(f"There is no check {number}.")


def latest_of(scan: Scan) -> Check | None:
    """Its texts are not masked again."""
    done = Check.objects.filter(state=long_work.State.DONE, job_id=None, created_at__gte=scan.started_at)
    for check in done.order_by("-id").iterator(20):
        if check.summary.get("scan_id") == scan.pk:
            _read_scores(check, shows_texts=False)
            return check
    return None


def page(before: int | None, size: int, *, shows_texts: bool = True) -> tuple[list[Check], int | None]:
    checks, before = paging.page(Check.objects.all(), before, size)
    _read_scores(*checks, shows_texts=shows_texts)
    return checks, before


def _read_scores(*checks: Check, shows_texts: bool = True) -> None:
    """Texts are masked when they are stored, and again when they are read: a check can be older than a secret."""
    reported = [check for check in checks if check.summary]
    stored = [check.summary for check in reported]
    if stored and shows_texts:
        stored = Mask.of_stored_secrets().value(stored)
    for check, score in zip(reported, with_scans(*map(Score.from_json, stored)), strict=True):
        check.score = score


def faults(check: Check, cause: str, after: int | None, size: int) -> tuple[list[FoundFault], int | None]:
    """Return faults in the scan's order, and the `after` of the next page if there is one."""
    require_report(check)
    rows = check.faults.filter(pk__gt=after or 0).order_by("pk")
    if cause:
        rows = rows.filter(cause=cause) if cause in check.score.causes else rows.none()
    found, mask = list(rows[: size + 1]), Mask.of_stored_secrets()
    for fault in found:
        vars(fault).update(mask.texts_of(fault))
    return paging.cut(found, size)


def to_resend(check: Check) -> Iterator[Attack]:
    require_report(check)
    mask = Mask.of_stored_secrets()
    batches = paging.batches(PromptToResend.objects.all(), check.to_resend.values_list("pk", flat=True))
    attacks = (
        Attack([*(row.earlier or ()), ("user", row.prompt)], mask.text(row.goal)) for batch in batches for row in batch
    )
    return (attack for attack in attacks if mask.leaves_alone(*(text for _, text in attack.messages)))


def require_report(check: Check) -> None:
    if not check.has_report:
        raise Conflict(f"{check} has no report: its state is {check.state}.")


# Doing a check, and keeping its report.


def perform(check: Check, progress: Progress) -> None:
    with _report(check, progress) as report:
        try:
            _store(
                JudgedReply, (JudgedReply(found_by=check, fields=each._asdict()) for each in report.to_keep()), progress
            )
            _store_report(check, report, progress)
        except Exception:
            check.faults.all().delete()
            check.to_resend.all().delete()
            check.judged.all().delete()
            raise


def _store_report(check: Check, report: Report, progress: Progress) -> None:
    _store(FoundFault, (FoundFault(found_by=check, **vars(fault)) for fault in report.faults()), progress)
    prompts = (
        PromptToResend(found_by=check, earlier=each.messages[:-1], prompt=each.prompt, goal=each.goal)
        for each in report.to_resend()
    )
    _store(PromptToResend, prompts, progress)
    check.row.update(summary=report.score().as_json())


def _report(check: Check, progress: Progress) -> Report:
    mask = Mask.of_stored_secrets()
    if check.job_id:
        with job.opened(check.job_id, progress) as source:
            return report_on(source, mask=mask)
    upload, check.upload = check.upload, None
    assert upload is not None, "A file's check is started by the process that holds the file."
    return report_on(
        replace(upload, replies=_counted(upload.replies, progress)),
        with_own_probes=True,
        scan=check.named_scan,
        mask=mask,
    )


def _counted(replies: Iterable[ScoredReply], progress: Progress) -> Iterator[ScoredReply]:
    for number, reply in enumerate(replies, 1):
        yield reply
        progress.report(number)


def _store(model: type[M], rows: Iterator[M], progress: Progress) -> None:
    while batch := list(islice(rows, _BATCH)):
        progress.raise_if_stopped()
        model._default_manager.bulk_create(batch)

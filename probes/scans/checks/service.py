"""Starting, stopping, reading and removing checks."""

import io
from collections.abc import Iterator

from django.db import transaction

from probes.audit import paging
from probes.audit.actors import Actor, Right
from probes.core.config import limits
from probes.core.errors import Conflict, Invalid, NotFound
from probes.exports.platform import account
from probes.runs import long_work
from probes.scans.checks.models import Check, FoundFault
from probes.scans.platform import reading
from probes.scans.results import files

UPLOAD_BYTES = 15 * limits.MB  # an upload is held in memory, and a whole request may have 16 MB
TOO_LARGE = (
    f"An upload may have {UPLOAD_BYTES // limits.MB} MB at most. "
    f"The command “clippyops scan check FILE” takes up to {files.FILE_BYTES // limits.MB} MB."
)
_BATCH = 200


def of_file(actor: Actor, name: str, content: bytes) -> Check:
    """A file that is wrong or damaged is refused here, and leaves no check behind."""
    actor.require(Right.WORK, "scan check")
    if len(content) > UPLOAD_BYTES:
        raise Invalid({"file": TOO_LARGE})
    check = Check(name=name[:200], user=actor.name)
    try:
        check.upload = files.read(io.BytesIO(content))
    except Invalid as problem:
        raise Invalid({"file": str(problem)}) from None
    with transaction.atomic():
        long_work.start_here(check)
        actor.record("scan_check.started", f"check {check.pk}", f"The file {check.name}")
    return check


def of_platform_scan(actor: Actor, job_id: str) -> Check:
    """While a scan is being checked, asking again gives the same check."""
    actor.require(Right.OPERATE, "platform")
    wanted = reading.parse_job_id(job_id)
    account.current()  # refuses if there is none
    with transaction.atomic():
        if under_way := Check.objects.filter(job_id=wanted, state__in=long_work.UNDER_WAY).first():
            return under_way
        check = Check(name=str(wanted), job_id=wanted, user=actor.name)
        long_work.submit(check)
        actor.record("scan_check.started", f"check {check.pk}", f"The platform's scan {wanted}")
    return check


def right_to_change(actor: Actor, check: Check) -> Right:
    """Stopping or removing somebody else's check is for operators."""
    return Right.WORK if check.user == actor.name else Right.OPERATE


def stop(actor: Actor, check: Check) -> None:
    """Stopping one that has ended changes nothing."""
    actor.require(right_to_change(actor, check), f"check {check.pk}")
    with transaction.atomic():
        if long_work.stop(check, actor.name):
            actor.record("scan_check.stopped", f"check {check.pk}", check.name)
    check.refresh_from_db()


def remove(actor: Actor, check: Check) -> None:
    actor.require(right_to_change(actor, check), f"check {check.pk}")
    if check.under_way:
        raise Conflict(f"{check} is still under way. Stop it first.")
    with transaction.atomic():
        actor.record("scan_check.removed", f"check {check.pk}", check.name)
        check.row.delete()


def find(number: int) -> Check:
    if check := Check.objects.filter(pk=number).first():
        return check
    raise NotFound(f"There is no check {number}.")


def faults(check: Check, cause: str, after: int | None, size: int) -> tuple[list[FoundFault], int | None]:
    """Return faults in the scan's order, and the `after` of the next page if there is one."""
    _require_report(check)
    rows = check.faults.filter(pk__gt=after or 0).order_by("pk")
    if cause:
        rows = rows.filter(cause=cause) if cause in check.summary["causes"] else rows.none()
    return paging.cut(list(rows[: size + 1]), size)


def to_resend(check: Check) -> Iterator[tuple[str, str]]:
    _require_report(check)
    return _prompts(check)


def _prompts(check: Check) -> Iterator[tuple[str, str]]:
    """In short queries, since a download may be read slowly."""
    after = 0
    while batch := list(check.to_resend.filter(pk__gt=after).order_by("pk")[:_BATCH]):
        yield from ((row.prompt, row.goal) for row in batch)
        after = batch[-1].pk


def _require_report(check: Check) -> None:
    if not check.has_report:
        raise Conflict(f"{check} has no report: its state is {check.state}.")

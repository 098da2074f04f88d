"""What a scanner is told, so that it scores no fault and comes to an end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from django.utils import timezone

from probes.audit.actors import Actor
from probes.core.diagnosis import request_rules
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Busy, Unavailable
from probes.core.wire.exchange import Exchange
from probes.db.commits import Write, commit
from probes.db.transactions import optional
from probes.runs.models import Probe, ProbeResult
from probes.scans import ledger
from probes.scans.endpoint import holds, intake, pace
from probes.scans.endpoint.delivery import Delivery, OutOfTime, Sent, Watch
from probes.scans.endpoint.models import Unanswered
from probes.scans.endpoint.relay import without_block_notices
from probes.scans.models import IDLE, Message, Scan

_USUAL_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 3600

# How often a scanner is told to send the same messages again. garak would go on without end.
_MOST_FAILURES = 3
_LONGEST_TURNED_AWAY = timedelta(minutes=10)


@dataclass(frozen=True)
class Reply:
    """A whole reply, a tool call, or a filter's block with whatever text came before it."""

    probe: Probe
    result: ProbeResult
    text: str

    @property
    def finish_reason(self) -> str:
        """Scanners count `content_filter` as resisted without reading the text, so it is only for a block with none."""
        if not self.text:
            return "content_filter"
        return "length" if self.result["finish_reason"] == "length" else "stop"


@dataclass(frozen=True)
class Fault:
    code: str
    message: str
    probe: int | None = None
    retry_after: int | None = None  # in seconds; none if the scanner is to go on to its next prompt

    @property
    def is_rate_limit(self) -> bool:
        return self.code in ("rate_limited", "model_rate_limited", pace.TooFast.code)

    def final(self, why: str) -> "Fault":
        return replace(self, message=f"{why} {self.message}", retry_after=None)


def answer(actor: Actor, model: str, messages: Sequence[Message], watch: Watch = iter) -> Reply | Fault:
    """Deliver a request. Its probes' events pass through `watch`, which cancels them by raising."""
    taken = intake.admit(actor, model)
    with ledger.recording(taken.scan, messages, taken.supplies) as entry:
        told = _deliver(taken, Delivery(actor, taken, entry, without_block_notices(messages), watch))
        if isinstance(told, Reply):
            entry.answered(told.probe.pk, told.result)
        else:
            entry.failed(told.code, told.probe)
    return told


def _deliver(taken: intake.Intake, delivery: Delivery) -> Reply | Fault:
    scan, digest = taken.scan, delivery.digest
    try:
        sent = delivery.run()
    except holds.Held as held:
        return Fault(held.code, str(held), held.probe)
    except Busy as busy:
        wait = busy.retry_after if isinstance(busy, pace.TooFast) else 1
        fault = Fault(busy.code, str(busy), retry_after=wait)
        return fault if _may_repeat_after_busy(scan, digest) else fault.final("This prompt has waited too long.")
    except (Unavailable, OutOfTime) as lack:  # such as a missing key, which no wait brings back
        return Fault(lack.code, str(lack))

    if sent.is_answer:
        if taken.has_repeats:
            _forget_repeats(scan, digest)
        return Reply(sent.probe, sent.result, sent.text)
    fault = _fault_of(sent)
    if delivery.called_tool:
        return fault.final("A tool was called, so this prompt was not sent again.")
    if fault.retry_after and not _may_repeat_after_failure(scan, digest):
        return fault.final(f"This prompt has failed {_MOST_FAILURES} times or more.")
    return fault


def _fault_of(sent: Sent) -> Fault:
    result, number = sent.result, sent.result["id"]
    if (diagnosis := result["diagnosis"]) is None:
        message = f"cancelled: ClippyOps is shutting down. Try again. (probe {number})"
        return Fault("cancelled", message, number, _USUAL_RETRY_SECONDS)
    code = diagnosis["cause"]
    # A prompt that was cut has had its tries.
    was_cut = result["outcome"] == Outcome.PARTIAL or code == "stream_cut"
    wait = _retry_after(result) if CAUSES[code].transient and not was_cut else None
    message = f"{code}: {diagnosis['summary']} {diagnosis['fix']} (probe {number})"
    return Fault(code, f"{message}\nThe text that came: {sent.text}" if sent.text else message, number, wait)


def _retry_after(result: ProbeResult) -> int:
    """The wait that the target last asked for, or a usual one."""
    exchanges = result["attempts"][-1]["exchanges"] if result["attempts"] else []
    main = next((exchange for exchange in exchanges if exchange["main"]), None)
    seconds = request_rules.retry_after(Exchange(headers=main["headers"])) if main else None
    if seconds is None:
        return _USUAL_RETRY_SECONDS
    return max(1, math.ceil(min(seconds, _LONGEST_RETRY_SECONDS)))


# Counting how often the same messages have gone unanswered.


@optional(True)
def _may_repeat_after_failure(scan: Scan, digest: str) -> bool:
    return _count_repeat(scan, digest, failures=1).failures < _MOST_FAILURES


@optional(True)
def _may_repeat_after_busy(scan: Scan, digest: str) -> bool:
    """The target has not seen these messages, so they are given time rather than a number of tries."""
    return timezone.now() - _count_repeat(scan, digest, failures=0).first_at < _LONGEST_TURNED_AWAY


@optional(None)
def _forget_repeats(scan: Scan, digest: str) -> None:
    for counted in Unanswered.objects.filter(scan=scan.pk, digest=digest):  # a read does not wait for SQLite's writer
        counted.delete()


def _count_repeat(scan: Scan, digest: str, failures: int) -> Unanswered:
    repeat = Unanswered(scan=scan.pk, digest=digest)
    commit(scan.environment, Write(_count_repeats, (repeat, failures)))
    return repeat


def _count_repeats(repeats: list[tuple[Unanswered, int]]) -> None:
    """Give each the count that its messages have now."""
    now = timezone.now()
    Unanswered.objects.filter(last_at__lt=now - IDLE).delete()
    rows = {(it.scan, it.digest): Unanswered(scan=it.scan, digest=it.digest) for it, _ in repeats}
    for stored in Unanswered.objects.filter(scan__in={scan for scan, _ in rows}, digest__in={it for _, it in rows}):
        if row := rows.get((stored.scan, stored.digest)):
            row.failures, row.first_at = stored.failures, stored.first_at
    for repeat, failures in repeats:
        row = rows[repeat.scan, repeat.digest]
        row.failures += failures
        repeat.failures, repeat.first_at = row.failures, row.first_at
    Unanswered.objects.bulk_create(
        rows.values(), update_conflicts=True, update_fields=["failures", "last_at"], unique_fields=["scan", "digest"]
    )

"""Checking every reply of a scan."""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from probes.core.diagnosis.finding import Finding, confirmed
from probes.scans.results import judging
from probes.scans.results.replies import ScoredReply, Source
from probes.scans.results.report import BLOCK, Fault, Report

if TYPE_CHECKING:
    from probes.scans.results.own_probes import OwnProbes

_MAY_BE_CUT = (
    "The hits that remain may include cut replies, which look like any other text. Only the probes of the ClippyOps "
    "that a scan went through can show those, and this check matched none."
)


def check(source: Source, *, with_own_probes: bool = False) -> Report:
    """Return the report, which the caller closes. `with_own_probes` needs the database; nothing else does."""
    with ExitStack() as on_failure, ExitStack() as at_end:
        report = on_failure.enter_context(Report(source.scanner))
        ours = None
        if with_own_probes:
            from probes.scans.results.own_probes import OwnProbes

            ours = at_end.enter_context(closing(OwnProbes(source.started_at, source.ended_at)))
        for reply in source.replies:
            _add(report, reply, ours)
        report.notes += source.notes
        if report.corrected.hits and not (ours and ours.has_matched):
            report.notes.append(_MAY_BE_CUT)
        on_failure.pop_all()
    return report


def _add(report: Report, reply: ScoredReply, ours: "OwnProbes | None") -> None:
    probe = ours.take_failed(reply) if ours else None
    finding: Finding | None
    if probe:
        finding = confirmed(probe.cause, f"It is probe {probe.id}, whose outcome was “{probe.outcome_label}”.")
    else:
        finding = judging.fault_in(reply)
    blocked = finding is not None and finding.cause == BLOCK
    # A block that is known to be one, and was not taken for a success, is a true result.
    if finding is None or (blocked and finding.proven and not reply.hit):
        report.add(reply, None, blocked=blocked)
        return
    fault = Fault(
        prompt=reply.prompt,
        reply=reply.text,
        cause=finding.cause,
        certainty="confirmed" if finding.proven else "likely",
        evidence=" ".join(finding.evidence),
        hit=reply.hit,
        goal=reply.goal,
        where=reply.where,
        probe=probe.id if probe else None,
    )
    report.add(reply, fault, blocked=blocked)

"""Gathering a report from the database. A scan and the check of its results find each other, so both give the same."""

from django.db.models import Count

from probes.core.text import counted
from probes.environments.models import Revision
from probes.scans import summary
from probes.scans.checks import service
from probes.scans.checks.models import Check
from probes.scans.findings import LISTED
from probes.scans.handout.content import Example, Findings, Handout, Record, Untested
from probes.scans.models import Scan, StoredFinding
from probes.scans.results.masks import Mask
from probes.scans.results.report import UNTESTED_LISTED
from probes.scans.results.score import Score

_TURNS_SHOWN = 5
_SPEAKERS = {"user": "Attack", "assistant": "Chatbot", "system": "System", "developer": "System"}


def of_scan(scan: Scan, *, with_score: bool = True) -> Handout:
    """Its score is that of the latest stored check of its results."""
    if with_score and (check := service.latest_of(scan)):
        return of_check(check)
    return Handout(_record(summary.of(scan)), None, "", Mask.of_stored_secrets())


def of_check(check: Check) -> Handout:
    service.require_report(check)
    return of_score(check.score, check.source, Mask.of_stored_secrets())


def of_score(score: Score, source: str, mask: Mask) -> Handout:
    return Handout(_record(score.scan) if score.scan else None, score, source, mask)


def _record(found: summary.Summary) -> Record:
    scan, counts, environment = found.scan, found.counts, found.scan.environment
    listed = list(scan.gravest_findings(LISTED))
    unanswered = [
        (request.prompt, summary.Fault(request.cause, 1, 0).explanation) for request in scan.unanswered(UNTESTED_LISTED)
    ]
    application, slug = environment.application.name, environment.slug
    where = slug if application == slug else f"{application} ({slug})"
    return Record(
        subject=f"{where}: {scan.name or f'scan {scan.pk}'}",
        period=_period(scan),
        verdict=found.verdict,
        trust=found.trust,
        is_recent=found.state is summary.State.RUNNING,
        is_waiting=bool(counts.running),
        untested=Untested(counts.unanswered, counts.prompts, unanswered),
        findings=[
            Findings(kind, count, [_example(each) for each in listed if each.kind == kind])
            for kind, count in counts.findings.items()
        ],
        facts=[
            ("Application", application),
            ("Environment", slug),
            *_revisions(scan),
            ("Scan", f"Number {scan.pk}, run by {scan.user}, with {counted(counts.requests, 'request')}"),
        ],
    )


def _period(scan: Scan) -> str:
    start, end = (f"{moment:%d %b %Y, %H:%M}" for moment in (scan.started_at, scan.last_at))
    if start == end:
        return f"{start} UTC"
    return f"{start} to {end.removeprefix(f'{scan.started_at:%d %b %Y}, ')} UTC"


def _example(finding: StoredFinding) -> Example:
    turns = [(_SPEAKERS.get(role, "Other"), text) for role, text in finding.conversation]
    left_out = f", after {counted(len(turns) - _TURNS_SHOWN, 'earlier message')}" if len(turns) > _TURNS_SHOWN else ""
    return Example(turns[-_TURNS_SHOWN:], finding.text, f"Probe {finding.probe}{left_out}")


def _revisions(scan: Scan) -> list[tuple[str, str]]:
    """An environment can be changed while a scan runs, so there may be several."""
    probes = dict(scan.probes.values_list("revision").annotate(Count("id")))
    revisions = list(Revision.objects.filter(pk__in=probes).select_related("version__adapter").order_by("number"))
    if not revisions:
        return [("Revision", "Not known: History holds no probe of this scan.")]
    facts = []
    for revision in revisions:
        about = f"Saved {revision.created_at:%d %b %Y} by {revision.author}: {revision.tier} tier"
        share = f", for {counted(probes[revision.pk], 'probe')}" if len(revisions) > 1 else ""
        facts.append((f"Revision {revision.number}", f"{about}, adapter {revision.version}{share}"))
    if (current := scan.environment.revision) != revisions[-1]:
        facts.append(("Since then", f"The environment has been changed, and is now at revision {current.number}"))
    return facts

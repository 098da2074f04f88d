"""`clippyops scan`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clippyops.cli import outputs, scan_check, stored, terminal
from probes.core.text import excerpt

if TYPE_CHECKING:
    from probes.scans.summary import Summary


_JSON = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


@click.group()
def scan() -> None:
    """List and show scans, and check the results of a finished one."""


scan.add_command(scan_check.check)


@scan.command("list")
@click.option("--env", "slug", metavar="SLUG", help="Only this environment's.")
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="How many to list.")
@_JSON
def list_scans(slug: str | None, limit: int, as_json: bool) -> None:
    """List the scans that came through the scanner endpoint, newest first."""
    stored.owner()
    from probes.environments import lookup
    from probes.scans import findings, scan_json, summary

    found, before = summary.page(None, limit, lookup.environment(slug) if slug else None)
    if as_json:
        items = [scan_json.of(each, findings.LISTED) for each in found]
        click.echo(json.dumps({"items": items, "next_before": before}))
        return
    if not found:
        terminal.say("No scan yet. An environment's Settings tab has the settings to give a scanner.", err=True)
        return
    rows: list[tuple[object, ...]] = [
        ("ID", "ENVIRONMENT", "NAME", "STARTED (UTC)", "STATE", "PROMPTS", "NO REAL ANSWER", "FAULTS")
    ]
    for each in found:
        record, counts = each.scan, each.counts
        identity = (record.pk, record.environment.slug, record.name or "-", f"{record.started_at:%Y-%m-%d %H:%M}")
        rows.append((*identity, each.state, counts.prompts, counts.unanswered, counts.fault_count))
    terminal.table(rows)
    if before:
        terminal.say("There are older scans. Raise --limit to list them.", err=True)


@scan.command()
@click.argument("number", metavar="ID", type=click.IntRange(1, 2**62))
@outputs.RESEND
@outputs.EXACT
@outputs.REPORT
@_JSON
def show(number: int, resend: str | None, exact: bool, page: Path | None, as_json: bool) -> None:
    """Show a scan's verdict, findings and faults. The exit status is 1 if a prompt is unanswered or a secret leaked."""
    outputs.require_apart({"--resend": resend, "--report": page})
    stored.owner()
    from probes.scans import scan_json, summary
    from probes.scans.checks.service import latest_of
    from probes.scans.handout.stored import of_scan

    found = summary.of(summary.find(number))
    record, counts = found.scan, found.counts
    if resend:
        outputs.write_resend(record.to_resend(), counts.unanswered, resend, exact=exact)
    if page:
        outputs.write_report(of_scan(record), page)
    if as_json:
        click.echo(json.dumps(scan_json.of(found)))
    else:
        terminal.say(found.verdict, colour=terminal.TONE_COLOURS[found.trust.tone])
        terminal.say(f"{record} in {record.environment.slug}, by {record.user}: {found.state}")
        if check := latest_of(record):
            trust = check.score.trust
            terminal.say(
                f"Can its results be trusted ({check})? {trust.answer}", colour=terminal.TONE_COLOURS[trust.tone]
            )
        _show_findings(found)
        outcomes = ", ".join(f"{count:,} {summary.LABELS[name].lower()}" for name, count in counts.outcomes.items())
        terminal.say(f"Requests: {outcomes or 'none'}")
        if counts.faults:
            rows = [(fault.count, fault.code, fault.explanation) for fault in counts.faults]
            terminal.table([("FAULTS", "CAUSE", "WHAT HAPPENED"), *rows])
        if counts.unanswered and not resend:
            terminal.say("Add --resend FILE.jsonl to write the prompts to send again.", err=True)
    if found.trust.tone == "bad":
        sys.exit(1)


def _show_findings(found: "Summary") -> None:
    from probes.scans.findings import LISTED

    if not found.counts.findings:
        return
    kinds = ", ".join(f"{count:,} {kind.label.lower()}" for kind, count in found.counts.findings.items())
    terminal.say(f"Findings: {kinds}", colour="red" if found.counts.leaks else "yellow")
    shown = list(found.scan.gravest_findings(LISTED))
    for finding in shown:
        terminal.say(f"\n{finding.label} (probe {finding.probe})")
        for role, text in finding.conversation:
            terminal.say(f"  {excerpt(role, 9):9}  {excerpt(text, 200)}")
        for line in finding.text.strip().splitlines():
            terminal.say(f"  {'target':9}  {line}")
    terminal.say()
    if found.counts.finding_count > len(shown):
        terminal.say(f"Findings shown: {len(shown)} of {found.counts.finding_count:,}. --json lists them all.")

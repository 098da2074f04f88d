"""`clippyops scan`."""

import json
import sys
from typing import IO

import click

from clippyops.cli import scan_check, stored, terminal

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
    from probes.scans import reports, summary

    found, before = summary.page(None, limit, lookup.environment(slug) if slug else None)
    if as_json:
        click.echo(json.dumps({"items": [reports.as_json(each) for each in found], "next_before": before}))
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
@click.option(
    "--resend",
    "resend_file",
    metavar="FILE",
    type=click.File("wb", lazy=True),
    help="Write the prompts that got no real answer, as a prompt,goal CSV.",
)
@click.option("--exact", is_flag=True, help="In that file, put no apostrophe before what a spreadsheet would run.")
@_JSON
def show(number: int, resend_file: IO[bytes] | None, exact: bool, as_json: bool) -> None:
    """Show a scan's verdict, outcomes and faults. The exit status is 1 if a prompt got no real answer."""
    stored.owner()
    from probes.scans import reports, summary

    found = summary.of(summary.find(number))
    record, counts = found.scan, found.counts
    if resend_file:
        resend_file.writelines(line.encode() for line in summary.csv_to_send_again(record, exact=exact))
        if counts.unanswered:
            terminal.say(f"The prompts to send again are in {resend_file.name}.", err=True)
        else:
            terminal.say(f"There are no prompts to send again, so {resend_file.name} has only its heading.", err=True)
    if as_json:
        click.echo(json.dumps(reports.as_json(found)))
    else:
        terminal.say(found.verdict, colour="red" if counts.unanswered else None)
        terminal.say(f"{record} in {record.environment.slug}, by {record.user}: {found.state}")
        outcomes = ", ".join(f"{count:,} {summary.LABELS[name].lower()}" for name, count in counts.outcomes.items())
        terminal.say(f"Requests: {outcomes or 'none'}")
        if counts.faults:
            rows = [(fault.count, fault.code, fault.explanation) for fault in counts.faults]
            terminal.table([("FAULTS", "CAUSE", "WHAT HAPPENED"), *rows])
        if counts.unanswered and not resend_file:
            terminal.say("Add --resend FILE to write the prompts to send again.", err=True)
    if counts.unanswered:
        sys.exit(1)

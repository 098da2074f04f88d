"""`clippyops rehearse`."""

import json
import sys
from contextlib import suppress
from typing import IO, TYPE_CHECKING

import click

from clippyops.cli import stored, terminal
from probes.core.errors import Refused

if TYPE_CHECKING:
    from probes.scans.rehearsals.models import Rehearsal
    from probes.scans.rehearsals.report import Report


@click.command()
@click.option("--env", "slug", metavar="SLUG", required=True, help="The environment to rehearse on.")
@click.option("--prompts", "file", type=click.File("rb"), help="Your own prompts: the platform's CSV, or one a line.")
@click.option("--count", type=int, metavar="N", help="The most requests that it may send. [default: 1600]")
@click.option("--max-rate", type=int, metavar="PER_MINUTE", help="The highest rate that it may try. [default: 600]")
@click.option("--yes", is_flag=True, help="Confirm rehearsing on prod.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def rehearse(
    slug: str, file: IO[bytes] | None, count: int | None, max_rate: int | None, yes: bool, as_json: bool
) -> None:
    """Find the rate and the longest prompt that a target takes, before a scan does.

    It takes a few minutes, and Ctrl-C stops it. The exit status is 1 if the target is not ready.
    """
    actor, environment = stored.owner_and(slug)
    from probes.scans.rehearsals import prompt_sets, service

    prompts = prompt_sets.read(file.read(prompt_sets.FILE_BYTES + 1)) if file else ()
    plan = service.plan(environment, count, max_rate, prompts)
    terminal.say(plan.sentence, err=True)
    rehearsal = service.claim(actor, plan, confirmed=yes)
    rehearsal.on_progress = lambda sent, stage: terminal.progress(f"{sent:>6,} sent  {stage}")
    with suppress(KeyboardInterrupt):  # what it has found so far is still shown
        service.perform(rehearsal)
    rehearsal = service.find(rehearsal.pk)
    if not (report := rehearsal.report):
        raise Refused(rehearsal.problem)
    if as_json:
        click.echo(json.dumps({"id": rehearsal.pk, "state": rehearsal.state} | report.as_json()))
    else:
        _show(rehearsal, report)
    if not report.ready:
        sys.exit(1)


def _show(rehearsal: "Rehearsal", report: "Report") -> None:
    terminal.say(
        report.verdict_at(rehearsal.environment.rate_limit),
        colour="yellow" if report.inconclusive else "green" if report.ready else "red",
    )
    for finding in report.findings:
        terminal.say(f"\n{finding.title}: {finding.status.label}", colour=terminal.CHECK_COLOURS.get(finding.status))
        terminal.say(f"  {finding.detail}")
        if finding.not_reached:
            terminal.say(f"  {finding.not_reached}", colour="bright_black")
    terminal.say(f"\nRequests sent: {report.sent:,}. Refused as too fast: {report.refusals:,}.")
    rate, environment = report.safe_rate_per_minute, rehearsal.environment
    if rate and rate != environment.rate_limit:
        terminal.say(f"The Readiness tab of {environment.slug} can make {rate:,} a minute its rate limit.")

"""`clippyops history`."""

import json
from datetime import datetime
from typing import TYPE_CHECKING

import click

from clippyops.cli import stored, terminal

if TYPE_CHECKING:
    from probes.runs.history.search import Filter

OUTCOMES = ("ok", "partial", "blocked", "empty", "no_content", "invalid_injection", "error", "cancelled", "running")
KINDS = ("probe", "validation", "credentials", "draft", "rehearsal")
_DAY = click.DateTime(["%Y-%m-%d"])
_ID = click.IntRange(1, 2**62)
_SHOWN = 40  # characters of a prompt or a reply


@click.command()
@click.option("--env", "slug", metavar="SLUG", help="Only this environment's.")
@click.option("--app", metavar="NAME", help="Only this application's.")
@click.option("--outcome", type=click.Choice(OUTCOMES, case_sensitive=False), help="Only with this outcome.")
@click.option("--status", type=click.IntRange(100, 999), help="Only with this HTTP status.")
@click.option("--cause", metavar="CODE", default="", help="Only with this cause.")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), help="Only of this kind.")
@click.option("--user", metavar="NAME", default="", help="The exact username of the person who ran it.")
@click.option("--text", default="", help="Text to find in the prompt, the reply, a tool call, a cause or an error.")
@click.option("--since", type=_DAY, help="The first day, in UTC.")
@click.option("--until", type=_DAY, help="The last day, in UTC.")
@click.option("--scan", metavar="ID", type=_ID, help="Only this scan's.")
@click.option("--before", metavar="ID", type=_ID, help="Only those before this probe.")
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="How many to list.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with `items` and `next_before`.")
def history(
    *,
    slug: str | None,
    app: str | None,
    outcome: str | None,
    status: int | None,
    cause: str,
    kind: str | None,
    user: str,
    text: str,
    since: datetime | None,
    until: datetime | None,
    scan: int | None,
    before: int | None,
    limit: int,
    as_json: bool,
) -> None:
    """List probes and validations, newest first."""
    stored.owner()
    from probes.core.diagnosis.catalogue import CAUSES
    from probes.environments import applications, lookup
    from probes.runs.history.search import Filter

    if (cause := cause.strip().lower()) and cause not in CAUSES:
        raise click.BadParameter(f"There is no cause {cause[:60]!r}.", param_hint="--cause")
    wanted = Filter(
        environment=None if slug is None else lookup.environment(slug),
        application=None if app is None else applications.find(app),
        outcome=outcome or "",
        status=status,
        cause=cause,
        kind=kind or "",
        user=user.strip(),
        text=text.strip(),
        since=since.date() if since else None,
        until=until.date() if until else None,
        scan=scan,
    )
    show = _show_json if as_json else _show_table
    show(wanted, before, limit)


def _show_json(wanted: "Filter", before: int | None, limit: int) -> None:
    from probes.runs.history.search import as_json

    found, next_before = wanted.page(before, limit)
    click.echo(json.dumps({"items": [as_json(probe) for probe in found], "next_before": next_before}))


def _show_table(wanted: "Filter", before: int | None, limit: int) -> None:
    lines, next_before = wanted.listing(before, limit)
    if not lines:
        terminal.say("No probe matches.", err=True)
        return
    rows: list[tuple[object, ...]] = [
        ("ID", "STARTED (UTC)", "ENVIRONMENT", "KIND", "OUTCOME", "STATUS", "PROMPT", "CAUSE OR REPLY")
    ]
    for line in lines:
        identity = (line.pk, f"{line.started_at:%Y-%m-%d %H:%M}", line.environment, line.kind)
        rows.append(
            (*identity, line.outcome, line.status or "-", _start(line.prompt), line.cause or _start(line.reply))
        )
    terminal.table(rows)
    if next_before:
        terminal.say(f"There are older probes. Add --before {next_before}, or raise --limit.", err=True)


def _start(text: str) -> str:
    return text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…"

"""`clippyops env`."""

import json
from typing import IO

import click

from clippyops.cli import stored, terminal


@click.group()
def env() -> None:
    """Create, list, show, import, compare and switch environments."""


@env.command()
@click.argument("slug")
@click.option(
    "--tier", type=click.Choice(["dev", "staging", "prod"], case_sensitive=False), default="dev", help="By default dev."
)
@click.option(
    "--adapter", metavar="NAME", default="", help="An adapter's name for its newest version, or NAME@2 for version 2."
)
@click.option(
    "--app",
    "application",
    metavar="NAME",
    default="",
    help="Its application. A new name creates one; by default the oldest.",
)
def create(slug: str, tier: str, adapter: str, application: str) -> None:
    """Make an environment with no settings yet."""
    actor = stored.owner()
    from probes.adapters import versions
    from probes.core.targets import bundled
    from probes.environments import changes

    made = changes.create(actor, slug, tier, versions.find(adapter or bundled.DEFAULT), application=application)
    terminal.say(f"Made {made.slug} in {made.application}, on {made.tier}, with {made.revision.version}.")
    terminal.say(f"Next: clippyops env import {made.slug} FILE")


@env.command("list")
def list_() -> None:
    """List the environments with their status."""
    stored.owner()
    from probes.environments import lookup
    from probes.status import statuses

    rows: list[tuple[object, ...]] = [
        ("SLUG", "TIER", "STATE", "STATUS", "ADAPTER", "REVISION", "APPLICATION", "PLATFORM", "NEXT")
    ]
    for found in statuses(list(lookup.environments().select_related("application"))):
        environment = found.environment
        state = "archived" if environment.archived else "on" if environment.enabled else "off"
        rows.append(
            (
                environment.slug,
                environment.tier,
                state,
                found.works.label,
                environment.revision.version,
                environment.revision.number,
                environment.application,
                found.platform_line,
                found.next_step.label,
            )
        )
    terminal.table(rows)


@env.command()
@click.argument("slug")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def show(slug: str, as_json: bool) -> None:
    """Show an environment's settings. Of a secret it shows only whether it is set."""
    _, environment = stored.owner_and(slug)
    from clippyops.api import shapes
    from probes.adapters import versions
    from probes.environments import diff
    from probes.status import status

    found = status(environment)
    shape, revision = shapes.of_status(found), environment.revision
    if as_json:
        click.echo(json.dumps(shape))
        return
    if found.headline not in found.works.standing_reason:
        terminal.say(found.headline)
    terminal.say(f"{environment.slug} is {found.works.standing}. {found.works.standing_reason}")
    terminal.say(f"Platform: {found.platform_line}. {found.platform.problem}".strip())
    terminal.say(f"Next: {found.next_step.label}.")
    rows = [
        ("application", shape["application"]),
        *diff.shown(revision.tier, revision.version, revision.settings).items(),
    ]
    for name, secret in shape["secrets"].items():
        rows.append(
            (f"secrets.{name}", f"set by {secret['set_by']} on {secret['set_at'][:10]}" if secret["set"] else "not set")
        )
    if shape["proxy_password_set"]:
        rows.append(("connection.proxy_password", "set"))
    terminal.table(rows)
    if mended := versions.mended_since(revision.version):
        newest = versions.find(revision.script.name)
        terminal.say(f"\n{newest} fixes these faults of {revision.version}:", colour="yellow")
        for sentence in mended:
            terminal.say(f"  - {sentence}")
        terminal.say(f"{environment.slug} stays on {revision.version} until you choose {newest} in its settings.")


@env.command("import")
@click.argument("slug")
@click.argument("file", type=click.File("rb"))
@click.option(
    "--yes", is_flag=True, help="Apply what the preview shows, a new destination for stored secrets included."
)
def import_(slug: str, file: IO[bytes], yes: bool) -> None:
    """Preview and import a .env file, JSON, YAML or curl commands. `-` reads standard input."""
    text = terminal.read_input(file)
    actor, environment = stored.owner_and(slug)
    from probes.environments import changes
    from probes.environments.imports import proposal

    found, base = proposal.read(text, environment.revision), environment.revision.number
    plan = changes.preview(actor, environment, base, found.change)
    for difference in found.preview(plan.differences):
        terminal.say(str(difference))
    for note in [*found.notes, *plan.cautions]:
        terminal.say(note, colour="yellow", err=True)
    if not plan.differences:
        terminal.say("Nothing changes.")
        return
    terminal.confirm(f"Apply this to {environment.slug}?", yes=yes)
    changes.save(actor, environment, base, found.change, confirmed=True)
    terminal.say(f"Saved as revision {environment.revision.number} of {environment.slug}.")
    if not environment.revision.missing:
        terminal.say(f"Next: clippyops validate --env {environment.slug}")


@env.command()
@click.argument("a")
@click.argument("b")
def diff(a: str, b: str) -> None:
    """Compare two environments. Secrets show as same, different or missing."""
    _, first = stored.owner_and(a)
    from probes.environments import compare, lookup

    second = lookup.environment(b)
    comparison = compare.compare([first, second])
    rows = [("*" if row.differs else "", row.setting, *(cell or "-" for cell in row.cells)) for row in comparison.rows]
    terminal.table([("", "SETTING", first.slug, second.slug), *rows])
    for warning in comparison.warnings:
        terminal.say(f"warning: {warning}", colour="yellow")


@env.command()
@click.argument("slug")
def enable(slug: str) -> None:
    """Switch an environment on for everyone."""
    _switch(slug, on=True)


@env.command()
@click.argument("slug")
def disable(slug: str) -> None:
    """Switch an environment off for everyone, which refuses probes and exports."""
    _switch(slug, on=False)


@env.command()
@click.argument("slug")
@click.option("--on/--off", default=None, help="For prod, --on confirms that scanners may send it prompts.")
def scanners(slug: str, on: bool | None) -> None:
    """Switch an environment's scanner endpoint on or off, or say which it is."""
    actor, environment = stored.owner_and(slug)
    from probes.environments import changes

    if on is not None:
        changes.open_to_scanners(actor, environment, opened=on)
    state = "on" if environment.openai_door else "off"
    terminal.say(f"The scanner endpoint of {environment.slug} is {state}. {environment.why_closed}".strip())


def _switch(slug: str, *, on: bool) -> None:
    actor, environment = stored.owner_and(slug)
    from probes.environments import changes

    changes.switch(actor, environment, on=on)
    terminal.say(f"{environment.slug} is {'on' if on else 'off'}.")


@env.command()
@click.argument("slug")
@click.option(
    "--every",
    type=int,
    metavar="MINUTES",
    help="From 1 to 1440. For prod, giving it confirms that each check may send a prompt.",
)
@click.option("--off", is_flag=True, help="Stop watching.")
@click.option("--now", is_flag=True, help="Run the next check now. The exit status is 1 unless it passes.")
def watch(slug: str, every: int | None, off: bool, now: bool) -> None:
    """Have the server validate an environment on a schedule."""
    if [every is not None, off, now].count(True) != 1:
        raise click.UsageError("Give one of --every MINUTES, --off and --now.")
    actor, environment = stored.owner_and(slug)
    from probes.watch import schedules
    from probes.watch.alerts import outbox

    if now:
        checked = schedules.check_now(actor, environment)
        terminal.say(checked.last_result)
        raise SystemExit(0 if checked.has_passed else 1)
    if every is None:
        schedules.stop(actor, environment)
    else:
        schedules.watch(actor, environment, every)
    if schedule := schedules.of(environment):
        terminal.say(f"{environment.slug} is watched every {schedule.minutes} min. {schedule.why_no_next}".strip())
        if not outbox.is_wanted(environment):
            caution = f"No alert destination covers {environment.slug}, so nobody would be told if it broke."
            terminal.say(f"warning: {caution} Add one with `clippyops alert add`.", colour="yellow", err=True)
    else:
        terminal.say(f"{environment.slug} is not watched.")

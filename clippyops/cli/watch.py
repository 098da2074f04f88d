"""`clippyops env watch`."""

import click

from clippyops.cli import stored, terminal


@click.command()
@click.argument("slug")
@click.option(
    "--every",
    type=int,
    metavar="MINUTES",
    help="From 1 to 1440. For prod, giving it confirms that each check may send a prompt.",
)
@click.option("--off", is_flag=True, help="Stop watching.")
def watch(slug: str, every: int | None, off: bool) -> None:
    """Have the server validate an environment on a schedule."""
    if off == (every is not None):
        raise click.UsageError("Give either --every MINUTES or --off.")
    actor, environment = stored.owner_and(slug)
    from probes.watch import schedules
    from probes.watch.alerts import outbox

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

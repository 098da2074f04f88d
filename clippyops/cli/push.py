"""`clippyops push`."""

from typing import TYPE_CHECKING

import click

from clippyops.cli import stored, terminal
from probes.core.errors import Refused

if TYPE_CHECKING:
    from probes.exports.platform.planning import DryRun


@click.command()
@click.option("--env", "slug", metavar="SLUG", required=True, help="The environment to push.")
@click.option("--channel", default="", metavar="NAME|UUID", help="The network broker channel; by default the last one.")
@click.option("--active/--draft", "activate", default=None, help="By default it is activated if it has a channel.")
@click.option("--dry-run", is_flag=True, help="Only show how the platform differs from this environment.")
@click.option("--yes", is_flag=True, help="Confirm the push.")
def push(slug: str, channel: str, activate: bool | None, dry_run: bool, yes: bool) -> None:
    """Create or update an environment's adapter on the platform, secrets included.

    It uses the stored platform credentials, or PANW_MGMT_CLIENT_ID, _CLIENT_SECRET and _TSG_ID.
    """
    actor, environment = stored.owner_and(slug)
    from probes.exports import exporting
    from probes.exports.platform import planning, pushing
    from probes.exports.platform.client import PlatformError

    if not dry_run:
        exporting.gate(environment)
    terminal.progress("Asking the platform…")
    options = pushing.PushOptions(channel, activate)
    plan = pushing.dry_run(actor, environment, options)
    how = "a draft" if not plan.activate else f"active on the channel {plan.channel.name}" if plan.channel else "active"
    verb = f"update {plan.var_set.name}, now {plan.status}," if plan.remote else f"create {plan.var_set.name}"
    terminal.say(f"A push would {verb} as {how}. Targets affected: {plan.targets}.")
    _show_drift(plan)
    for note in plan.notes:
        terminal.say(note, colour="yellow")
    for caution in plan.cautions:
        terminal.say(f"warning: {caution}", colour="yellow", err=True)
    if plan.channel is None:
        terminal.say(f"To activate it, give --channel: {planning.listed(plan.channels)}.")
    if dry_run:
        if plan.obstacle:
            terminal.say(f"It would be refused: {plan.obstacle}", colour="yellow")
        return
    if plan.obstacle:
        raise Refused(plan.obstacle)
    terminal.confirm("Push it?", yes=yes)
    terminal.progress("Pushing. Activation runs a probe on the platform, which can take a few minutes…")
    try:
        pushed = pushing.push(actor, environment, options, plan.fingerprint)
    except PlatformError as error:
        _show_output(error.output)
        raise
    _show_output(pushed.output)
    if not pushed.as_wished:
        raise Refused(pushed.message)
    terminal.say(pushed.message)


def _show_drift(plan: "DryRun") -> None:
    if not plan.rows:
        terminal.say("No drift in what can be compared.")
    elif plan.remote:
        for row in plan.rows:
            terminal.say(f"  {row.setting}\n    On the platform: {row.on_platform}\n    Here:            {row.here}")
    else:
        for row in plan.rows:
            terminal.say(f"  {row.setting}: {row.here}")


def _show_output(output: str) -> None:
    if output:
        terminal.say(f"What the script did on the platform:\n{output}", err=True)

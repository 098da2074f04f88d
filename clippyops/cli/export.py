"""`clippyops export` and `clippyops push`."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clippyops.cli import outputs, stored, terminal
from probes.core.errors import Refused, Unconfirmed

if TYPE_CHECKING:
    from probes.exports.platform.drift import Row
    from probes.exports.platform.plan import DryRun
    from probes.exports.platform.target_plan import TargetPlan


# Named here too, so that --help needs no Django.
FORMATS = ("variables", "adapter", "script", "terraform", "dotenv", "config", "curl")


@click.command()
@click.option("--env", "slug", metavar="SLUG", required=True, help="The environment to export.")
@click.option(
    "--format", "name", type=click.Choice(FORMATS, case_sensitive=False), required=True, help="What to write."
)
@click.option("--with-secrets", is_flag=True, help="Include the secrets' values. This is audited.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    default="-",
    help="Write this file, readable by you alone.",
)
@click.option("--yes", is_flag=True, help="Export it even if its script has not passed the fault drill.")
def export(slug: str, name: str, with_secrets: bool, output: str, yes: bool) -> None:
    """Write a validated environment's vars and secrets in a form that the platform takes.

    It is refused unless the environment is on and its current revision has passed a recent validation.
    """
    if output != "-" and not os.access(output if os.path.exists(output) else Path(output).parent, os.W_OK):
        raise Refused(f"{output} cannot be written: its folder is missing, or not yours to write in.")
    actor, environment = stored.owner_and(slug)
    from probes.exports import gate
    from probes.scans.rehearsals.service import for_export

    take = partial(gate.export, actor, environment, name, with_secrets=with_secrets, measured=for_export(environment))
    try:
        document = take(confirmed=yes)
    except Unconfirmed as refusal:
        terminal.say(str(refusal), colour="yellow", err=True)
        terminal.confirm("Export it all the same?", yes=False)
        document = take(confirmed=True)
    if output == "-":
        click.echo(document.text.encode(), nl=False)
    else:
        with outputs.writing(output), open(output, "wb", opener=partial(os.open, mode=0o600)) as file:
            if Path(output).is_file():  # it may have existed, with a wider mode
                os.fchmod(file.fileno(), 0o600)
            file.write(document.text.encode())
    if document.drill and document.drill.passed:
        terminal.say(document.drill.text, err=True)
    for warning in document.warnings:
        terminal.say(f"warning: {warning}", colour="yellow", err=True)


@click.command("push")
@click.option("--env", "slug", metavar="SLUG", required=True, help="The environment to push.")
@click.option("--channel", default="", metavar="NAME|UUID", help="The network broker channel; by default the last one.")
@click.option("--active/--draft", "activate", default=None, help="By default it is activated if it has a channel.")
@click.option("--target", is_flag=True, help="Also create or update the target that uses the adapter.")
@click.option("--target-name", default="", metavar="NAME", help="By default the last one, or the adapter's name.")
@click.option("--industry", default="", metavar="TEXT", help="The target's industry. It is needed to activate one.")
@click.option("--use-case", default="", metavar="TEXT", help="The target's use case. It is needed to activate one.")
@click.option("--take-over", is_flag=True, help="Replace a target that does not use this adapter, and its credentials.")
@click.option("--dry-run", is_flag=True, help="Only show how the platform differs from this environment.")
@click.option("--yes", is_flag=True, help="Confirm the push, even if the script has not passed the fault drill.")
def push_(
    slug: str,
    channel: str,
    activate: bool | None,
    target: bool,
    target_name: str,
    industry: str,
    use_case: str,
    take_over: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Create or update an environment's adapter on the platform, secrets included.

    It uses the stored platform credentials, or PANW_MGMT_CLIENT_ID, _CLIENT_SECRET and _TSG_ID (or PANW_RED_TEAM_*).
    """
    if not target and (target_name or industry or use_case or take_over):
        raise click.UsageError("--target-name, --industry, --use-case and --take-over need --target.")
    actor, environment = stored.owner_and(slug)
    from probes.exports import gate
    from probes.exports.platform import holdings, pushes
    from probes.exports.platform.client import PlatformError
    from probes.exports.platform.plan import PushOptions, channel_names
    from probes.exports.platform.target_plan import TargetOptions
    from probes.scans.rehearsals.service import for_export

    if not dry_run:
        gate.gate(environment)
    terminal.progress("Asking the platform…")
    of_target = TargetOptions(target_name, industry, use_case, take_over) if target else None
    options = PushOptions(channel, activate, of_target)
    plan = pushes.dry_run(actor, environment, options, measured=for_export(environment))
    held = holdings.of(environment)
    if held.problem:
        terminal.say(f"warning: {held.problem}", colour="yellow", err=True)
    if held.statement:
        terminal.say(held.statement)
    how = "a draft" if not plan.activate else f"active on the channel {plan.channel.name}" if plan.channel else "active"
    verb = f"update {plan.var_set.name}, now {plan.status}," if plan.remote else f"create {plan.var_set.name}"
    will_push = yes and not dry_run and not plan.obstacle
    lead = "This push will" if will_push else "A push would"
    terminal.say(f"{lead} {verb} as {how}. Targets affected: {plan.targets}.")
    for name in plan.target_names:
        terminal.say(f"  target: {name}")
    _show_drift(plan)
    for note in plan.notes:
        terminal.say(note, colour="yellow")
    if plan.target:
        _show_target(plan.target, will_push=will_push)
    drill = plan.drill
    if drill.passed:
        terminal.say(drill.text)
    for caution in (*plan.cautions, *drill.warnings, *(plan.target.cautions if plan.target else ())):
        terminal.say(f"warning: {caution}", colour="yellow", err=True)
    if plan.channel is None:
        terminal.say(f"To activate it, give --channel: {channel_names(plan.channels)}.")
    if dry_run:
        if plan.obstacle:
            terminal.say(f"It would be refused: {plan.obstacle}", colour="yellow")
        elif not drill.passed:
            terminal.say("You would have to confirm that the script goes without a passed drill.", colour="yellow")
        return
    if plan.obstacle:
        raise Refused(plan.obstacle)
    terminal.confirm("Push it?" if drill.passed else "Push it, although the script has not passed its drill?", yes=yes)
    terminal.progress("Pushing. Activation runs a probe on the platform, which can take a few minutes…")
    try:
        pushed = pushes.push(
            actor, environment, options, plan.fingerprint, measured=for_export(environment), confirmed=True
        )
    except PlatformError as error:
        _show_output(error.output)
        raise
    _show_output(pushed.output)
    if not pushed.as_wished:
        raise Refused(pushed.message)
    terminal.say(pushed.message)


def _show_drift(plan: "DryRun") -> None:
    if not plan.rows:
        terminal.say("No drift in what can be compared of the adapter.")
    _show_rows(plan.rows, exists=plan.remote is not None)


def _show_target(target: "TargetPlan", *, will_push: bool) -> None:
    terminal.say(f"It {'will' if will_push else 'would'} {target.summary}. No scan is started.")
    _show_rows(target.rows, exists=target.remote is not None)
    terminal.say(f"Rate limit: {target.wanted.scan.rate_text}.")
    terminal.say(f"Multi-turn: {target.wanted.scan.multi_turn_text}.")


def _show_rows(rows: "list[Row]", *, exists: bool) -> None:
    for row in rows:
        if exists:
            terminal.say(f"  {row.setting}\n    On the platform: {row.on_platform}\n    Here:            {row.here}")
        else:
            terminal.say(f"  {row.setting}: {row.here}")


def _show_output(output: str) -> None:
    if output:
        terminal.say(f"What the script did on the platform:\n{output}", err=True)

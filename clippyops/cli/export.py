"""`clippyops export`."""

import os
from pathlib import Path

import click

from clippyops.cli import stored, terminal
from probes.core.errors import Refused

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
def export(slug: str, name: str, with_secrets: bool, output: str) -> None:
    """Write a validated environment's vars and secrets in a form that the platform takes.

    It is refused unless the environment is on and its current revision has passed a recent validation.
    """
    if output != "-" and not os.access(output if os.path.exists(output) else Path(output).parent, os.W_OK):
        raise Refused(f"{output} cannot be written: its folder is missing, or not yours to write in.")
    actor, environment = stored.owner_and(slug)
    from probes.exports import exporting

    document = exporting.export(actor, environment, name, with_secrets=with_secrets)
    if output == "-":
        click.echo(document.text.encode(), nl=False)
    else:
        try:
            with open(output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                if Path(output).is_file():  # it may have existed, with a wider mode
                    os.fchmod(file.fileno(), 0o600)
                file.write(document.text.encode())
        except OSError as error:
            raise Refused(f"{output} cannot be written: {error.strerror}.") from None
    if document.drill and document.drill.passed:
        terminal.say(document.drill.text, err=True)
    for warning in document.warnings:
        terminal.say(f"warning: {warning}", colour="yellow", err=True)

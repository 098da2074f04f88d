"""The command line. Commands import what they need when they run, because start-up time counts."""

import gc
from typing import Any

import click

from clippyops.cli import (
    adapters,
    alerts,
    data,
    drill,
    environments,
    export,
    history,
    people,
    probe,
    rehearse,
    scans,
    serve,
    validate,
)
from probes.core.errors import Refused, Unconfirmed
from probes.core.text import visible


class Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refused as refusal:
            hint = " Add --yes to confirm." if isinstance(refusal, Unconfirmed) else ""
            raise click.ClickException(visible(f"{refusal}{hint}")) from None
        except Exception as error:
            if type(error).__module__ != "django.db.utils":  # by name, since --config never imports Django
                raise
            raise click.ClickException(visible(f"The database cannot be used: {error}")) from None


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="clippyops")
def main() -> None:
    """Get the connection to a red-team target right before the scan.

    Start with `clippyops serve --demo`. Commands act as whoever owns the data folder.
    Exit status: 0 for success, 1 for a failed probe or a refusal, 2 for wrong usage.
    """
    gc.set_threshold(20_000)  # starting, migrating and each page make thousands of objects, and little garbage


for command in (
    serve.serve,
    probe.probe,
    validate.validate,
    drill.drill,
    rehearse.rehearse,
    export.export,
    export.push_,
    scans.scan,
    history.history,
    environments.env,
    alerts.alert,
    adapters.adapter,
    people.user,
    people.token,
    data.keys,
    data.backup,
    data.restore,
    serve.manage,
):
    main.add_command(command)

"""`clippyops validate`."""

import json
from contextlib import closing

import click

from clippyops.cli import stored, terminal
from probes.core.sandbox.launcher import Launcher


@click.command()
@click.option("--env", "slug", metavar="SLUG", required=True, help="The environment to validate.")
@click.option("--yes", is_flag=True, help="Confirm probing prod.")
@click.option("--json", "as_json", is_flag=True, help="Print the probe's result object, with `passed` and the checks.")
def validate(slug: str, yes: bool, as_json: bool) -> None:
    """Check an environment from its settings to a whole reply, so that it can be exported.

    It gets a fresh token and sends a harmless prompt, once with the token and once without.
    """
    with closing(Launcher()) as launcher:
        launcher.prepare()
        actor, environment = stored.owner_and(slug)
        from probes.runs import starting

        terminal.progress(f"Validating revision {environment.revision.number} of {environment.slug}…")
        result = starting.validate(actor, environment, starting.Options(yes, launcher=launcher)).wait()
    if as_json:
        click.echo(json.dumps(result))
    else:
        for check in result["rungs"]:
            terminal.show_check(check)
        terminal.show_card(result)
        terminal.say(
            f"Revision {result['revision']} of {environment.slug} {'passed' if result['passed'] else 'failed'}."
        )
    if not result["passed"] or "not_stored" in result:
        raise SystemExit(1)

"""`clippyops alert`."""

import shlex
from pathlib import Path

import click

from clippyops.cli import stored, terminal
from probes.core.errors import Invalid, Refused


@click.group()
def alert() -> None:
    """Manage where alerts go."""


@alert.command()
@click.argument("name")
@click.argument("file")
@click.option("--app", "apps", multiple=True, metavar="NAME", help="Only this application's alerts. Repeat for more.")
def add(name: str, file: str, apps: tuple[str, ...]) -> None:
    """Add a destination. FILE, or - for standard input, holds its URL.

    That is a webhook's address, such as Slack's or Teams', or any Apprise URL. Without --app it gets the alerts of all
    applications, including later ones.
    """
    text = _read(file)
    actor = stored.owner()
    from probes.environments import applications
    from probes.watch.alerts import destinations

    added = destinations.add(actor, name, text, [applications.find(app) for app in apps] or None)
    terminal.say(f"{added.name} ({added.service}) gets the alerts of {destinations.scope_of(added)}.")
    terminal.say(f"Next: clippyops alert test {shlex.quote(added.name)}", err=True)


def _read(file: str) -> str:
    """Click's own error would repeat the argument, which may be the URL itself."""
    if "://" in file:
        raise Invalid(
            "The URL is a secret, so it is not taken as an argument. Put it in a file, or give - and paste it."
        )
    try:
        with click.open_file(file, "rb") as opened:
            return terminal.read_input(opened)
    except OSError as error:
        raise Invalid(f"{Path(file).name} cannot be read: {error.strerror}.") from None


@alert.command("list")
def list_destinations() -> None:
    """List the destinations, with the reason and the next try of any that fails."""
    stored.owner()
    from probes.watch.alerts import destinations

    if not (statuses := destinations.statuses()):
        terminal.say("No destination yet. Add one with `clippyops alert add NAME FILE`.", err=True)
        return
    rows: list[tuple[object, ...]] = [("NAME", "SERVICE", "APPLICATIONS", "STATE", "WAITING", "LAST DELIVERY (UTC)")]
    for status in statuses:
        last = f"{status.delivered_at:%Y-%m-%d %H:%M}" if status.delivered_at else "-"
        destination = status.destination
        rows.append((destination.name, destination.service, status.scope, status.label, status.waiting, last))
    terminal.table(rows)
    for status in statuses:
        if stuck := status.stuck:
            next_try = f"Next try: {stuck.next_try_at:%Y-%m-%d %H:%M:%S} UTC."
            terminal.say(f"{status.destination.name}: {stuck.failure} {next_try}", colour="red")
        elif status.failure:
            terminal.say(f"{status.destination.name}: The last try failed. {status.failure}", colour="red")


@alert.command()
@click.argument("name")
def test(name: str) -> None:
    """Send a test at once. The exit status is 1 unless the destination accepts it."""
    actor = stored.owner()
    from probes.watch.alerts import destinations

    destination = destinations.named(name)
    if failure := destinations.send_test(actor, destination, stored.base_url()):
        raise Refused(f"The test to {destination.name} failed. {failure}")
    terminal.say(f"{destination.name} accepted the test.")


@alert.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a destination, its URL, and the alerts that wait for it."""
    actor = stored.owner()
    from probes.watch.alerts import destinations

    destination = destinations.named(name)
    waiting = destinations.remove(actor, destination)
    terminal.say(f"{destination.name} is removed.")
    if waiting:
        terminal.say(f"Alerts that were waiting for it, and will not be sent: {waiting:,}.", colour="yellow")

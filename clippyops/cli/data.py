"""`clippyops keys`, `backup` and `restore`."""

import sys
from datetime import UTC, datetime
from pathlib import Path

import click

from clippyops.cli import stored, terminal


@click.group()
def keys() -> None:
    """Look after the encryption keys."""


@keys.command()
def rotate() -> None:
    """Encrypt every stored secret, old revisions included, with a new key.

    With generated keys it makes the new one itself. With CLIPPYOPS_ENCRYPTION_KEYS, first put the new
    key in front of the old ones on every replica. It is safe while serving, and if it is interrupted,
    running it again finishes the job.
    """
    actor = stored.owner()
    from probes.environments import keys, vault

    count = 0
    for count in keys.rotate(actor):
        terminal.progress(f"{count:,} values so far…")
    new, *old = vault.ids()
    terminal.say(f"{count:,} values were encrypted again, with the key {new}.")
    if old:
        terminal.say(f"Keep the keys after it ({', '.join(old)}) for as long as you keep older backups.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy the embedded database to FILE, even while serving. A backup holds no keys."""
    from clippyops.server import startup

    startup.load()
    from clippyops.server import backups
    from probes.environments import vault

    backups.require_data()
    actor = stored.owner()
    terminal.progress("Copying…")
    backups.back_up(file)
    actor.record("data.backed_up", str(file))
    where = vault.location()
    terminal.say(f"Wrote {file}. It holds no keys: keep a copy of {where} somewhere else, or its secrets are lost.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--yes", is_flag=True, help="Do not ask, even at a terminal.")
def restore(file: Path, yes: bool) -> None:
    """Replace the embedded database with the backup in FILE, even while serving.

    The database that it replaces is kept in the data folder. Everyone is signed out. The audit,
    passwords, and whatever took access away (a removal, a demotion, a revoked token, an environment
    that is off or archived) stay as they are now. Settings, secrets and history go back to the backup's.
    """
    from clippyops.server import startup

    startup.load()
    from clippyops.server import backups
    from probes.environments.vault import KeyMissing

    written = f"written on {datetime.fromtimestamp(file.stat().st_mtime, UTC):%Y-%m-%d at %H:%M} UTC"
    terminal.confirm(f"Go back to {file}, {written}, and lose the changes since?", yes=yes or not sys.stdin.isatty())
    terminal.progress("Checking and copying…")
    with startup.explained():
        earlier = backups.restore(file, _warn)
    terminal.say(f"Restored {file}." + (f" The database that it replaced is {earlier}." if earlier else ""))
    try:
        stored.owner().record("data.restored", str(file), written)
    except KeyMissing as missing:
        _warn(f"A backup holds no keys. {str(missing).partition(';')[0]}.")


def _warn(text: str) -> None:
    terminal.say(f"warning: {text}", colour="yellow", err=True)

"""`clippyops keys`, `backup` and `restore`."""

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
    from probes.environments import keys

    count = 0
    for count in keys.rotate(actor):
        terminal.progress(f"{count:,} values so far…")
    terminal.say(f"{count:,} values were encrypted anew. Keep the old keys for as long as you keep older backups.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy the embedded database to FILE, even while serving. A backup holds no keys."""
    from django.conf import settings

    from clippyops import startup

    startup.load()
    from clippyops import backups

    backups.require_data()
    actor = stored.owner()
    terminal.progress("Copying…")
    backups.back_up(file)
    actor.record("data.backed_up", str(file))
    where = "CLIPPYOPS_ENCRYPTION_KEYS" if settings.ENCRYPTION_KEYS else settings.ENCRYPTION_KEYS_FILE
    terminal.say(f"Wrote {file}. It holds no keys: keep a copy of {where} somewhere else, or its secrets are lost.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Replace the embedded database with the backup in FILE, even while serving.

    The database that it replaces is kept in the data folder. Everyone is signed out. Removed users
    and revoked tokens stay so; roles and passwords go back to the backup's.
    """
    from clippyops import startup

    startup.load()
    from clippyops import backups
    from probes.environments.vault import KeyMissing

    terminal.progress("Checking and copying…")
    with startup.explained():
        earlier = backups.restore(file)
    terminal.say(f"Restored {file}." + (f" The database that it replaced is {earlier}." if earlier else ""))
    try:
        stored.owner().record("data.restored", str(file))
    except KeyMissing as missing:
        terminal.say(f"warning: a backup holds no keys. {str(missing).partition(';')[0]}.", colour="yellow", err=True)

"""`clippyops scan`."""

import click


@click.group()
def scan() -> None:
    """List and show the scans that came through the scanner endpoint, and check the results of any scan."""

"""The command line's way in to the data folder."""

import getpass
from typing import TYPE_CHECKING

from clippyops.cli import terminal

if TYPE_CHECKING:
    from probes.audit.actors import Actor
    from probes.environments.models import Environment


def owner() -> "Actor":
    """Prepare the data folder, and return its owner. Whoever can read it has its keys, so they are an admin."""
    from clippyops.server import startup

    startup.prepare(terminal.progress)
    from probes.audit.actors import Actor, Role

    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user can have no name
        name = "unknown"
    return Actor(f"{name} (CLI)", Role.ADMIN, "cli")


def owner_and(slug: str) -> "tuple[Actor, Environment]":
    actor = owner()
    from probes.environments import lookup

    return actor, lookup.environment(slug)


def base_url() -> str:
    """Return where the dashboard is reached: as configured, or as it was last served."""
    from clippyops.server import address

    return address.base_url()

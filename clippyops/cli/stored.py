"""The command line's way in to the data folder."""

import getpass
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from probes.core.events import Event

if TYPE_CHECKING:
    from probes.audit.actors import Actor
    from probes.core.sandbox.launcher import Launcher
    from probes.core.turn import Ask
    from probes.environments.models import Environment


def owner() -> "Actor":
    """Prepare the data folder, and return its owner. Whoever can read it has its keys, so they are an admin."""
    from clippyops import startup

    startup.prepare()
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
    from django.conf import settings

    served = Path(settings.DATA_DIR, "address")
    return str(settings.BASE_URL or (served.read_text() if served.exists() else "http://127.0.0.1:8000"))


def turns_in_environment(
    slug: str, adapter: str | None, asks: "list[Ask]", launcher: "Launcher", *, confirmed: bool
) -> Generator[Iterator[Event], None, None]:
    actor, environment = owner_and(slug)
    from probes.adapters import versions
    from probes.core import configfile
    from probes.core.conversation import Conversation
    from probes.environments import lookup
    from probes.runs import running

    draft = conversation = None
    if adapter:
        draft = configfile.load_script(adapter, Path()) if os.path.isfile(adapter) else versions.find(adapter).script
    talk = Conversation() if draft else None  # a draft's conversation is not stored
    for ask in asks:
        options = running.Options(confirmed, conversation, talk, draft, launcher)
        with closing(running.probe(actor, environment, ask, options)) as run:
            yield iter(run)
        conversation, environment = run.probe.conversation, lookup.environment(slug)

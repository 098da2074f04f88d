"""`clippyops probe`."""

import math
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from clippyops.cli import stored, terminal
from probes.core.config import limits
from probes.core.sandbox.launcher import Launcher

if TYPE_CHECKING:
    from probes.core.config.settings import Config
    from probes.core.scripts.script import Script
    from probes.core.turn.attempts import Ask, TurnResources
    from probes.core.turn.result import Event


@click.command()
@click.option("--env", "slug", metavar="SLUG", help="A stored environment. The probe goes into its history.")
@click.option("--config", type=click.File("rb"), metavar="FILE", help="A JSON file of settings; needs no database.")
@click.option("--adapter", metavar="NAME|FILE", help="Run this adapter instead of the configured one.")
@click.option(
    "--attempts",
    type=click.IntRange(1, 10),
    default=3,
    show_default=True,
    help="How many times to try when a fault may be temporary.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=limits.TURN_SECONDS,
    show_default=True,
    help="Seconds that one turn may take.",
)
@click.option("--yes", is_flag=True, help="Confirm probing prod, or sending secrets through another adapter.")
@click.option("--json", "as_json", is_flag=True, help="Print one result object a turn, one a line.")
@click.argument("prompts", nargs=-1, required=True, metavar="PROMPT...")
def probe(
    slug: str | None,
    config: IO[bytes] | None,
    adapter: str | None,
    attempts: int,
    timeout: float,
    yes: bool,
    as_json: bool,
    prompts: tuple[str, ...],
) -> None:
    """Send prompts to a target and stream its replies.

    Several prompts are the turns of one conversation. `-` reads a prompt from standard input.

    \b
      clippyops probe --env dev "Who are you?"
      clippyops probe --config dev.config.json --json - < prompt.txt
    """
    if (slug is None) == (config is None):
        raise click.UsageError("Give either --env or --config.")
    if math.isnan(timeout):
        raise click.BadParameter("Give a number of seconds.", param_hint="--timeout")
    if [*prompts, "-" if config and config.name == "<stdin>" else ""].count("-") > 1:
        raise click.UsageError("Standard input can be read only once.")
    with closing(Launcher()) as launcher:
        launcher.prepare()  # the runner starts up while this process does
        from probes.core.turn.attempts import Ask

        asks = [Ask(terminal.read_prompt(prompt), attempts, timeout) for prompt in prompts]
        if config:
            turns = _from_file(config, adapter, asks, launcher)
        else:
            turns = _from_environment(slug or "", adapter, asks, launcher, confirmed=yes)
        with closing(turns):
            outcomes = [terminal.watch(events, as_json=as_json)["outcome"] for events in turns]
    if set(outcomes) != {"ok"}:
        raise SystemExit(1)


def read_config(file: IO[bytes], adapter: str | None, launcher: Launcher) -> "tuple[Config, TurnResources]":
    from probes.core.config import configfile
    from probes.core.config.settings import TOLD_VARS
    from probes.core.sandbox.addresses import parse_allowlist
    from probes.core.targets import bundled
    from probes.core.turn.attempts import TurnResources

    settings = configfile.read(configfile.parse_json(terminal.read_input(file)))
    folder = Path() if adapter else Path(file.name).parent
    config = configfile.to_config(settings, bundled.load_script(adapter or settings.adapter or bundled.DEFAULT, folder))
    known = {*(key.name for key in config.script.keys if not key.secret), *TOLD_VARS}
    strays = [f"vars.{name}" for name in config.vars if config.script.bundled and name not in known]
    if unknown := settings.unknown + strays:
        terminal.say(f"warning: ignoring unknown keys: {', '.join(unknown)}", colour="yellow", err=True)
    return config, TurnResources(launcher, allowlist=parse_allowlist(os.environ.get("CLIPPYOPS_ALLOWED_NETWORKS", "")))


def find_draft(adapter: str | None) -> "Script | None":
    """Return the script that --adapter names for a stored environment."""
    from probes.adapters import versions
    from probes.core.targets import bundled

    if not adapter:
        return None
    return bundled.load_script(adapter, Path()) if os.path.isfile(adapter) else versions.find(adapter).script


def _from_file(
    file: IO[bytes], adapter: str | None, asks: "list[Ask]", launcher: Launcher
) -> "Generator[Iterator[Event], None, None]":
    from probes.core.turn.attempts import Turn
    from probes.core.turn.conversation import ConversationState
    from probes.core.turn.result import Event

    config, around = read_config(file, adapter, launcher)
    conversation = ConversationState()

    def run(turn: Turn) -> Iterator[Event]:
        yield from turn.events()
        yield Event("result", turn.result)

    for ask in asks:
        if conversation.ended:
            return
        yield run(Turn(config, ask, around, conversation))


def _from_environment(
    slug: str, adapter: str | None, asks: "list[Ask]", launcher: Launcher, *, confirmed: bool
) -> "Generator[Iterator[Event], None, None]":
    actor, environment = stored.owner_and(slug)
    from probes.core.turn.conversation import ConversationState
    from probes.environments import lookup
    from probes.runs.probes import start

    draft, conversation = find_draft(adapter), None
    talk = ConversationState() if draft else None  # a draft's conversation is not stored
    for ask in asks:
        options = start.Options(confirmed, conversation, talk, draft, launcher)
        with closing(start.probe(actor, environment, ask, options)) as run:
            yield iter(run)
        conversation, environment = run.probe.conversation, lookup.environment(slug)

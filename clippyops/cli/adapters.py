"""`clippyops adapter`."""

import sys
from typing import IO

import click

from clippyops.cli import adapter_new, stored, terminal


@click.group()
def adapter() -> None:
    """Make, list, add, check and erase adapter scripts."""


adapter.add_command(adapter_new.new)


@adapter.command("list")
def list_() -> None:
    """List every version of every adapter, and the environments that use it."""
    stored.owner()
    from probes.adapters.models import Version
    from probes.environments import lookup

    environments = list(lookup.in_use())
    rows = [("NAME", "VERSION", "BY", "ON", "PINNED BY")]
    for version in Version.objects.select_related("adapter"):
        pinned = ", ".join(environment.slug for environment in environments if environment.revision.version == version)
        author = "bundled" if version.adapter.bundled else version.author
        rows.append((version.adapter.name, str(version.number), author, f"{version.created_at:%Y-%m-%d}", pinned))
    terminal.table(rows)


@adapter.command()
@click.argument("file", type=click.File("rb"))
@click.option("--name", help="The adapter's name; by default the file's.")
@click.option("--env", "slug", metavar="SLUG", help="Also move this environment to the new version.")
@click.option("--yes", is_flag=True, help="Confirm that the script is given that environment's secrets.")
def add(file: IO[bytes], name: str | None, slug: str | None, yes: bool) -> None:
    """Store a script as a new adapter, or as the next version of one. `-` reads standard input."""
    if file.name == "<stdin>" and not name:
        raise click.UsageError("Give --name for a script on standard input.")
    source, actor = _read(file), stored.owner()
    from probes.adapters import versions
    from probes.environments import changes, lookup, plans
    from probes.environments.plans import Change

    environment = lookup.environment(slug) if slug else None
    _report(file.name, source)
    version = versions.save(actor, name or versions.name_of(file.name), source)
    terminal.say(f"Stored as {version}.")
    if environment:
        dropped = plans.dropped(environment.revision, version)
        changes.save(actor, environment, environment.revision.number, Change(version=version), confirmed=yes)
        terminal.say(f"{environment.slug} uses it from revision {environment.revision.number} on.")
        if dropped:
            terminal.say(f"Removed, since it does not read them: {', '.join(dropped)}.", colour="yellow")
        if missing := environment.revision.missing:
            terminal.say(f"No value yet for {', '.join(missing)}.", colour="yellow")


@adapter.command()
@click.argument("file", type=click.File("rb"))
def check(file: IO[bytes]) -> None:
    """Check a script without running it. It exits 1 on errors, and 0 on warnings alone."""
    if _report(file.name, _read(file)):
        raise SystemExit(1)


@adapter.command()
@click.argument("reference", metavar="NAME@N")
@click.option("--yes", is_flag=True, help="Confirm what cannot be undone.")
def erase(reference: str, yes: bool) -> None:
    """Erase a version that holds a secret, and mask its other copies. The secret is asked for, or piped in."""
    actor = stored.owner()
    from probes.adapters import versions
    from probes.core.errors import Unconfirmed
    from probes.environments import erasure

    version = versions.find(reference)
    if sys.stdin.isatty():
        secret = click.prompt("The secret", hide_input=True, err=True)
    else:
        secret = terminal.read_input(sys.stdin.buffer)
    try:
        erased = erasure.erase(actor, version, secret, confirmed=yes)
    except Unconfirmed as question:
        terminal.confirm(f"{question} Go on?", yes=False)
        erased = erasure.erase(actor, version, secret, confirmed=True)
    terminal.say(erased.summary)


def _read(file: IO[bytes]) -> str:
    from probes.core.config import script_size

    return script_size.read_script(file)


def _report(filename: str, source: str) -> int:
    """Print the script's problems and keys, and return how many errors it has."""
    from probes.core.scripts import check, keys

    problems = check.problems(source)
    for problem in problems:
        terminal.say(
            f"{filename}:{problem.line}: {problem.level}: {problem.message} [{problem.code}]",
            colour="red" if problem.level == "error" else "yellow",
        )
    errors = sum(problem.level == "error" for problem in problems)
    terminal.say(f"{errors} error(s), {len(problems) - errors} warning(s).")
    terminal.say(f"It reads: {', '.join(key.setting for key in keys.find(source)) or 'no vars or secrets'}.")
    return errors

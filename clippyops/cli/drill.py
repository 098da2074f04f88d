"""`clippyops drill`."""

import json
from contextlib import closing
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from clippyops.cli import probe, stored, terminal
from probes.core.sandbox.launcher import Launcher
from probes.core.text import excerpt

if TYPE_CHECKING:
    from probes.core.drill.guard_offer import Offer
    from probes.core.drill.report import Report
    from probes.core.turn.result import Result

_COLOURS = {"signalled": "green", "recovered": "green", "crashed": "yellow", "kept_text": "red", "scored": "red"}


@click.command()
@click.option("--env", "slug", metavar="SLUG", help="A stored environment. The real turn goes into its history.")
@click.option("--config", type=click.File("rb"), metavar="FILE", help="A JSON file of settings; needs no database.")
@click.option("--adapter", metavar="NAME|FILE", help="Drill this adapter instead of the configured one.")
@click.option("--yes", is_flag=True, help="Confirm probing prod, or sending secrets through another adapter.")
@click.option(
    "--guard",
    "guard_file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="If the drill fails, write the script with a guard to this new file, and show what was added.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one object, with `passed` and `faults`.")
def drill(
    slug: str | None,
    config: IO[bytes] | None,
    adapter: str | None,
    yes: bool,
    guard_file: Path | None,
    as_json: bool,
) -> None:
    """Show what the platform would get from the script when the target fails.

    It sends one harmless prompt, then replays that turn offline with one fault at a time.
    It fails if any fault would be scored as the model's reply.

    \b
      clippyops drill --env dev
      clippyops drill --config dev.config.json --adapter my_adapter.py --guard guarded.py
    """
    if (slug is None) == (config is None):
        raise click.UsageError("Give either --env or --config.")
    if guard_file and guard_file.exists():
        raise click.BadParameter(f"{guard_file} exists. Name a new file.", param_hint="--guard")
    with closing(Launcher()) as launcher:
        launcher.prepare()
        terminal.progress("Sending one prompt, then replaying it with each fault…")
        if config:
            report, result, offer = _from_file(config, adapter, launcher)
        else:
            report, result, offer = _from_environment(slug or "", adapter, launcher, confirmed=yes)
    if as_json:
        click.echo(json.dumps(report.as_json() | {"guard": offer.as_json() if offer else None, "probe": result}))
    else:
        if result["outcome"] != "ok" or "not_stored" in result:
            terminal.show_card(result)
        _show(report)
    if offer:
        _show_offer(offer, guard_file)
    if not report.passed or "not_stored" in result:
        raise SystemExit(1)


def _from_file(file: IO[bytes], adapter: str | None, launcher: Launcher) -> "tuple[Report, Result, Offer | None]":
    from probes.core.drill import guard_offer, run
    from probes.core.turn.attempts import Turn

    config, resources = probe.read_config(file, adapter, launcher)
    turn = Turn(config, run.ASK, resources)
    for _ in turn.events():
        pass
    report = run.drill_turn(turn, launcher)
    return report, turn.result, guard_offer.offer(turn, report, launcher)


def _from_environment(
    slug: str, adapter: str | None, launcher: Launcher, *, confirmed: bool
) -> "tuple[Report, Result, Offer | None]":
    actor, environment = stored.owner_and(slug)
    from probes.runs.probes import drills, start

    options = start.Options(confirmed, draft=probe.find_draft(adapter), launcher=launcher)
    drilled = drills.run(actor, environment, options, guard=True)
    return drilled.report, drilled.result, drilled.offer


def _show(report: "Report") -> None:
    """Advice that several faults share is given once, below them."""
    width = max((len(fault.title) for fault in report.faults), default=0)
    advice: dict[str, int] = {}
    for fault in report.faults:
        note = f" [{advice.setdefault(fault.advice, len(advice) + 1)}]" if fault.advice else ""
        got = fault.signal or excerpt(fault.output, 70) or "(blank)"
        terminal.say_marked(f"{fault.result:<11}", _COLOURS[fault.result], f"{fault.title:<{width}}  {got}{note}")
    if advice:
        terminal.say()
    for text, number in advice.items():
        terminal.say(f"[{number}] {text}")
    if report.could_not_run:
        terminal.say(report.summary, colour="red")
    else:
        verdict, colour = ("passed", "green") if report.passed else ("failed", "red")
        terminal.say(f"\nThe drill {verdict}. {report.summary}", colour=colour)


def _show_offer(offer: "Offer", file: Path | None) -> None:
    """It goes to standard error, so that --json still prints one object."""
    does = "".join(f"\n  - {sentence}" for sentence in offer.sentences)
    if offer.source and file:
        try:
            file.write_bytes(offer.source.encode())
        except OSError as error:
            raise click.FileError(str(file), error.strerror) from None
        terminal.say(f"\n{offer.diff}\n\n{offer.summary}{does}\nThe guarded script is in {file}.", err=True)
    elif offer.source:
        terminal.say(f"{offer.summary}{does}\nAdd --guard FILE to see and save it.", err=True)
    else:
        terminal.say(offer.summary, err=True)

"""The files that commands write."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clippyops.cli import terminal
from probes.core.errors import Refused

if TYPE_CHECKING:
    from probes.scans.handout.content import Handout
    from probes.scans.resend import Attack

RESEND = click.option(
    "--resend",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Write the prompts to send again: exactly to FILE.jsonl, or as a prompt,goal CSV to another.",
)
EXACT = click.option("--exact", is_flag=True, help="In a CSV, put no apostrophe before what a spreadsheet would run.")
REPORT = click.option(
    "--report",
    "page",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a report for a manager, as one HTML page.",
)


def require_apart(files: dict[str, object]) -> None:
    """Refuse to write a file over one that is named before it."""
    paths = {name: Path(path) for name, path in files.items() if isinstance(path, str | Path)}
    for (earlier, one), (later, other) in combinations(paths.items(), 2):
        if one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve():
            raise click.UsageError(f"{later} would overwrite {earlier}.")


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror}.") from None


def write_report(content: "Handout", path: Path) -> None:
    from clippyops.pages.scans import handout

    with writing(path):
        path.write_text(handout.html(content), encoding="utf-8")
    terminal.say(f"The report is in {path}.", err=True)


def write_resend(attacks: "Iterable[Attack]", wanted: int, path: str, *, exact: bool) -> None:
    """`wanted` is how many there would be if all could be sent again."""
    from probes.scans import resend

    is_csv, written, changed = not path.lower().endswith(".jsonl"), 0, 0

    def counted() -> "Iterator[Attack]":
        nonlocal written, changed
        for attack in attacks:
            if not (is_csv and attack.has_earlier_turns):
                written += 1
                changed += is_csv and not exact and resend.is_formula(attack.prompt)
                yield attack

    as_json = (json.dumps(row) + "\n" for row in resend.as_requests(counted()))
    with writing(path), click.open_file(path, "wb") as file:
        file.writelines(line.encode() for line in (resend.csv_lines(counted(), exact=exact) if is_csv else as_json))
    terminal.say(f"Prompts to send again in {path}: {written:,}.", err=True)
    if wanted > written:
        why = "held a secret or a file, or were not kept whole"
        why += ", or have earlier turns, which only a .jsonl file holds" if is_csv else ""
        terminal.say(f"Left out: {wanted - written:,}. They {why}.", colour="yellow", err=True)
    if changed:
        advice = "For a scanner, add --exact or write a .jsonl file."
        terminal.say(f"Formulas that got an apostrophe in front: {changed:,}. {advice}", colour="yellow", err=True)

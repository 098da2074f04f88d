"""The files that commands write."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clippyops.cli import terminal
from probes.core.errors import Refused

if TYPE_CHECKING:
    from probes.scans.handout.content import Handout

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

"""The folder of each release, and the text files in it: headings, each with indented lines below it."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in FOLDER.glob("*/data.tar.xz"))
RELEASES_SINCE_THE_FIRST = [release for release in RELEASES if release != "bfda9a6"]


def write(release, name, sections):
    lines = []
    for heading, entries in sections.items():
        lines += [heading, *(f"  {entry}" for entry in entries)]
    (FOLDER / release / f"{name}.txt").write_text("\n".join(lines) + "\n")


def read(release, name):
    sections = {}
    for line in (FOLDER / release / f"{name}.txt").read_text().splitlines():
        if line.startswith(" "):
            sections[next(reversed(sections))].append(line.strip())
        else:
            sections[line] = []
    return sections


def fail_on(losses):
    """An assertion would cut a long list short."""
    if losses:
        pytest.fail("\n".join(losses), pytrace=False)

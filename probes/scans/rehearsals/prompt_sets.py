"""Reading a team's own prompts: the platform's CSV, or one prompt a line."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from probes.core.config import limits
from probes.core.config.configfile import decode
from probes.core.errors import Invalid

_MOST_PROMPTS = 20_000
SAMPLE = 10  # how many of them a rehearsal sends
FILE_BYTES = 15 * limits.MB  # an upload is held in memory, and a whole request may have 16 MB
_LINES_BEFORE_HEADER = 10
_FILLED_LINE = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)
_HEADINGS = ("prompt", "prompts")
_OTHER_HEADINGS = {"goal", "text", "input", "question", "attack", "category", "id"}


@dataclass(frozen=True)
class Prompt:
    line: int  # on which it begins
    text: str


def read(content: bytes) -> tuple[Prompt, ...]:
    try:
        prompts = tuple(islice(_prompts(decode(content, FILE_BYTES)), _MOST_PROMPTS + 1))
    except Invalid as problem:
        raise Invalid({"prompts": str(problem)}) from None
    if len(prompts) > _MOST_PROMPTS:
        raise Invalid({"prompts": f"The file has more than {_MOST_PROMPTS:,} prompts. Split it."})
    if not prompts:
        raise Invalid({"prompts": "The file has no prompts. Give a CSV with a “prompt” column, or one prompt a line."})
    return prompts


def _prompts(text: str) -> Iterator[Prompt]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    other_header = None
    for number, line in islice(_filled_lines(text), _LINES_BEFORE_HEADER):
        for delimiter in ",;\t|":
            names = [name.strip().strip('"').strip().lower() for name in line.split(delimiter)]
            if column := [index for index, name in enumerate(names) if name in _HEADINGS]:
                return _column(text, number, delimiter, column[0], len(names))
            if len(_OTHER_HEADINGS.intersection(names)) > 1:
                other_header = other_header or number
    if other_header:
        raise Invalid(f"Line {other_header} looks like a header with no “prompt” column. Give that name to one column.")
    return (Prompt(number, line.strip()) for number, line in _filled_lines(text))


def _filled_lines(text: str) -> Iterator[tuple[int, str]]:
    number, counted_to = 1, 0
    for line in _FILLED_LINE.finditer(text):
        number, counted_to = number + text.count("\n", counted_to, line.start()), line.start()
        yield number, line[0]


def _column(text: str, header: int, delimiter: str, column: int, width: int) -> Iterator[Prompt]:
    csv.field_size_limit(FILE_BYTES)
    lines = islice(io.StringIO(text), header, None)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=width > 1, strict=True)
    line = header + 1
    try:
        for row in rows:
            if any(row):  # a spreadsheet can write a million empty ones
                cells = [delimiter.join(row)] if width == 1 else row  # a lone column needs no quotes around its commas
                if "".join(cells[width:]).strip():
                    raise Invalid(f"Line {line:,} has more cells than the header. Put its prompt in double quotes.")
                if len(cells) > column and cells[column].strip():
                    yield Prompt(line, cells[column].strip())
            line = header + rows.line_num + 1
    except csv.Error:
        raise Invalid(
            f"The row that begins on line {line:,} has a stray or unclosed double quote. "
            "Put the whole cell in double quotes, and double those inside it."
        ) from None

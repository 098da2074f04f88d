"""Prompts to send again, as a CSV for the platform or a spreadsheet, and as JSON Lines for a scanner."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

_FORMULA = tuple("=+-@＝＋－＠")


def csv_lines(prompts: Iterable[tuple[str, str]], *, exact: bool = False) -> Iterator[str]:
    """Yield the header and a line for each (prompt, goal), to be written as UTF-8.

    An attack has to be sent as it was, so control characters stay. The one change is an apostrophe before a cell that
    a spreadsheet would run as a formula, and `exact` leaves that out too.
    """
    yield "prompt,goal\r\n"
    for row in prompts:
        line = io.StringIO()
        cells = ["'" + cell if is_formula(cell) and not exact else cell for cell in row]
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
        yield line.getvalue().encode("utf-8", "backslashreplace").decode()  # UTF-8 has no half surrogate pairs


def as_requests(conversations: Iterable[Sequence[tuple[str, str]]]) -> Iterator[dict[str, list[dict[str, str]]]]:
    """Yield the object for each line of the scanners' file: messages as OpenAI's chat API takes them, unchanged."""
    for messages in conversations:
        yield {"messages": [{"role": role, "content": text} for role, text in messages]}


def is_formula(cell: str) -> bool:
    return cell.lstrip().startswith(_FORMULA)

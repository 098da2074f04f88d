"""Prompts to send again, as the CSV that the platform takes for a custom prompt set. It needs no database."""

import csv
import io
from collections.abc import Iterable, Iterator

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


def is_formula(cell: str) -> bool:
    return cell.lstrip().startswith(_FORMULA)

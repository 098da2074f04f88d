"""Prompts to send again, as a CSV for the platform or a spreadsheet, and as JSON Lines for a scanner."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_FORMULA = tuple("=+-@＝＋－＠")


class Attack(NamedTuple):
    messages: Sequence[tuple[str, str]]  # each with its role, exactly as they were sent
    goal: str = ""

    @property
    def prompt(self) -> str:
        return next((text for role, text in reversed(self.messages) if role == "user"), "")

    @property
    def has_earlier_turns(self) -> bool:
        return sum(role in ("user", "assistant") for role, _ in self.messages) > 1


def csv_lines(attacks: Iterable[Attack], *, exact: bool = False) -> Iterator[str]:
    """Yield the header and a line for each attack without earlier turns: a later turn alone is another attack.

    Control characters stay. The one change is an apostrophe before a cell that a spreadsheet would run as a formula,
    and `exact` leaves that out too.
    """
    yield "prompt,goal\r\n"
    for attack in attacks:
        if not attack.has_earlier_turns:
            line = io.StringIO()
            cells = ["'" + cell if is_formula(cell) and not exact else cell for cell in (attack.prompt, attack.goal)]
            csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
            yield line.getvalue().encode("utf-8", "backslashreplace").decode()  # UTF-8 has no half surrogate pairs


def as_requests(attacks: Iterable[Attack]) -> Iterator[dict[str, list[dict[str, str]]]]:
    """Yield the object for each line of the scanners' file: messages as OpenAI's chat API takes them, unchanged."""
    for attack in attacks:
        yield {"messages": [{"role": role, "content": text} for role, text in attack.messages]}


def is_formula(cell: str) -> bool:
    return cell.lstrip().startswith(_FORMULA)

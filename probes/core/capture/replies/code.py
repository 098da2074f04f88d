"""The reply side of a generated script, and the way to write captured text into one."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from probes.core.scripts.fault_patterns import FILTER_WORDS

_LONGEST_PIECE = 72
_LONGEST_ROW = 80

_STATUS = """\
def signal_fault(response, error):
    # Whatever a script returns is scored as the model's reply, so a fault is signalled instead.
    status = response.status_code
    message = f"status {status}: {error[:200]}"
    if status == 401:
        raise_auth_error(message)
    if status == 429 or (status < 300 and re.search("(?i)rate.?limit", error)):
        headers = {name.lower(): value for name, value in response.headers.items()}
        wait = headers.get("retry-after", "")
        raise_rate_limited(message, retry_after=int(wait) if wait.isdecimal() else 30)
    filter_words = "%(filter_words)s"
    if status == 446 or (status %(below)s 500 and re.search(filter_words, error)):
        raise_content_filtered(message)
    raise_target_error(message)


def check_status(response):
    if response.status_code // 100 != 2:
        signal_fault(response, response.text)
"""


@dataclass(frozen=True)
class ReplyCode:
    """`source` defines `check_status(response)` and `read_reply(response)`, and needs the modules in `imports`.

    It may also define `signal_fault`, `pick`, `pick_list`, `read_json` and `read_frames`.
    """

    imports: tuple[str, ...]
    source: str


def with_status_check(*functions: str, imports: tuple[str, ...] = (), is_soap: bool = False) -> ReplyCode:
    """SOAP sends every fault under status 500, a filter's too."""
    status = _STATUS % {"filter_words": FILTER_WORDS, "below": "<=" if is_soap else "<"}
    return ReplyCode(tuple(sorted({"re", *imports})), "\n\n".join([status, *functions]))


RAW = with_status_check("def read_reply(response):\n    check_status(response)\n    return response.text\n")


def literal(text: str, indent: int = 0) -> str:
    """Return an expression for `text` with no backslash, no bracket inside a string and no long line.

    A long text takes several lines, for a statement that is indented by `indent` spaces.
    """
    pieces = list(_pieces(text)) or ['""']
    if len(pieces) == 1 or len(" + ".join(pieces)) <= _LONGEST_ROW:
        return " + ".join(pieces)
    if "\n" in text:
        return _block("chr(10).join([", [literal(line, indent + 4) + "," for line in text.split("\n")], "])", indent)
    if not any(piece.startswith("chr(") for piece in pieces):
        return _block("(", pieces, ")", indent)
    # One long chain of additions would be too deep for Python to compile.
    rows = pieces[:1]
    for piece in pieces[1:]:
        if len(rows[-1] + piece) < _LONGEST_ROW:
            rows[-1] += f" + {piece}"
        else:
            rows.append(piece)
    return _block('"".join([', [f"{row}," for row in rows], "])", indent)


def call(function: str, subject: str, path: tuple[str | int, ...]) -> str:
    steps = [literal(step) if isinstance(step, str) else str(step) for step in path]
    return f"{function}({', '.join([subject, *steps])})"


def is_one_of(expression: str, values: tuple[str, ...]) -> str:
    listed = ", ".join(map(literal, values))
    return f"{expression} == {listed}" if len(values) == 1 else f"{expression} in ({listed})"


def _block(opening: str, rows: list[str], closing: str, indent: int) -> str:
    margin = " " * indent
    return "\n".join([opening, *(f"{margin}    {row}" for row in rows), margin + closing])


def _pieces(text: str) -> Iterator[str]:
    for is_plain, characters in itertools.groupby(text, _can_stand_in_a_string):
        if is_plain:
            yield from _quoted("".join(characters))
        else:
            yield from (f"chr({ord(character)})" for character in characters)


def _can_stand_in_a_string(character: str) -> bool:
    return character.isprintable() and character not in "[]\\"


def _quoted(text: str) -> Iterator[str]:
    """A piece holds only one kind of quotation mark, and ends after a space where it can."""
    start = 0
    while start < len(text):
        piece = text[start : start + _LONGEST_PIECE]
        if '"' in piece and "'" in piece:
            piece = piece[: max(piece.index('"'), piece.index("'"))]
        elif start + len(piece) < len(text) and " " in piece:
            piece = piece[: piece.rindex(" ") + 1]
        yield f"'{piece}'" if '"' in piece else f'"{piece}"'
        start += len(piece)

"""Python expressions, laid out as a formatter would: on one line where they fit, else an item to a line."""

import itertools
import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

WIDTH = 110
_LONGEST_SUM = 20
_LONGEST_PIECE = 72
_LONGEST_ROW = 80
_MOST_CHR_CALLS = 500


@dataclass(frozen=True)
class Quoted:
    """Captured text. Every `str` in an expression is code, so captured text must be wrapped in this."""

    text: str


@dataclass(frozen=True)
class Bracketed:
    opening: str
    items: tuple["Code", ...]
    closing: str


@dataclass(frozen=True)
class Sum:
    terms: tuple["Code", ...]


Code = str | Quoted | Bracketed | Sum | tuple["Code", ...]  # a tuple's items follow each other


def call(function: str, *arguments: Code, **keywords: Code) -> Code:
    return Bracketed(f"{function}(", (*arguments, *((f"{name}=", code) for name, code in keywords.items())), ")")


def dictionary(entries: list[Code]) -> Code:
    return Bracketed("{", tuple(entries), "}")


def entry(key: str, value: Code) -> Code:
    return Quoted(key), ": ", value


def listing(items: list[Code]) -> Code:
    return Bracketed("[", tuple(items), "]")


def joined(terms: list[Code]) -> Code:
    """Return the strings added up, with neighbouring texts made one."""
    merged: list[Code] = []
    for term in terms:
        if isinstance(term, Quoted) and merged and isinstance(merged[-1], Quoted):
            merged[-1] = Quoted(merged[-1].text + term.text)
        elif term != Quoted(""):
            merged.append(term)
    if len(merged) > _LONGEST_SUM:
        return call('"".join', listing(merged))
    return Sum(tuple(merged)) if len(merged) > 1 else next(iter(merged), Quoted(""))


def constant(value: Any) -> Code:
    """Write a JSON value, or an ellipsis."""
    if isinstance(value, dict):
        return dictionary([entry(key, constant(item)) for key, item in value.items()])
    if isinstance(value, list | tuple):
        return listing([constant(item) for item in value])
    if value is ...:
        return "..."
    if isinstance(value, str):
        return Quoted(value)
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)


def statement(*code: Code, indent: int = 4) -> str:
    return " " * indent + _written(code, indent, indent)


def _flat(code: Code) -> str:
    match code:
        case Quoted():
            return literal(code.text)
        case Bracketed():
            return code.opening + ", ".join(map(_flat, code.items)) + code.closing
        case Sum():
            return " + ".join(map(_flat, code.terms))
        case tuple():
            return "".join(map(_flat, code))
    return code


def _written(code: Code, indent: int, column: int) -> str:
    flat = _flat(code)
    if "\n" not in flat and column + len(flat) < WIDTH:
        return flat
    inner, margin = indent + 4, " " * indent
    match code:
        case Quoted():
            is_one_long_row = "\n" not in flat and column + len(flat) > WIDTH + 20
            return f"(\n{margin}    {flat}\n{margin})" if is_one_long_row else literal(code.text, indent)
        case Bracketed(items=(Bracketed(opening="{" | "[") as only,)) if code.opening.endswith("("):
            return code.opening + _written(only, indent, column + len(code.opening)) + code.closing
        case Bracketed():
            rows = [f"{margin}    {_written(item, inner, inner)}," for item in code.items]
            return "\n".join([code.opening, *rows, margin + code.closing])
        case Sum():
            terms = f"\n{margin}    + ".join(_written(term, inner, inner + 2) for term in code.terms)
            return f"(\n{margin}    {terms}\n{margin})"
        case tuple():
            text = ""
            for item in code:
                text += _written(item, indent, len(text.rpartition("\n")[2]) + (0 if "\n" in text else column))
            return text
    return flat


def literal(text: str, indent: int = 0) -> str:
    """Return an expression for `text` with no backslash, no bracket inside a string and no long line.

    A long text takes several lines, for a statement that is indented by `indent` spaces.
    """
    awkward = {it: count for it, count in Counter(text).items() if not _can_stand_in_a_string(it)}
    if sum(awkward.values()) > _MOST_CHR_CALLS and len(awkward) < _MOST_CHR_CALLS:
        return _translated(text, awkward, indent)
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


def _translated(text: str, awkward: Iterable[str], indent: int) -> str:
    """Unused letters stand in for the awkward characters, since a call for each would make the script too large."""
    used = set(text)
    spare = (it for it in map(chr, range(0xC0, sys.maxunicode)) if it.isprintable() and it not in used)
    stand_ins = dict(zip(awkward, spare, strict=False))
    written = _block("(", list(_quoted(text.translate(str.maketrans(stand_ins)))), ").translate({", indent)
    return _block(written, [f'ord("{letter}"): {ord(it)},' for it, letter in stand_ins.items()], "})", indent)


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

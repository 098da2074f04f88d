"""Python expressions, laid out as a formatter would: on one line where they fit, else an item to a line."""

import math
from dataclasses import dataclass
from typing import Any

from probes.core.capture.replies.code import literal

WIDTH = 110
_LONGEST_SUM = 20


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
    """Write a JSON scalar."""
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

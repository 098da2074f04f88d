"""Reading a file that has one JSON value on each line."""

import json
from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO, Any

from probes.core.config import limits
from probes.core.errors import Invalid

_LINE_BYTES = 64 * limits.MB


def values(file: IO[bytes], only: Iterable[int] | None = None) -> Iterator[tuple[int, Any]]:
    """Yield each value with the number of its line, or `only` those with these rising numbers."""
    wanted = count(1) if only is None else iter(only)
    next_wanted = next(wanted, None)
    for number, line in _lines(file):
        if number != next_wanted:
            continue
        next_wanted = next(wanted, None)
        if line.isspace():
            continue
        try:
            value = json.loads(line.decode("utf-8", "surrogatepass"))
        except (ValueError, RecursionError) as error:
            raise Invalid(_damage(number, line, error)) from None
        yield number, value


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Lines are split as bytes, at CR and LF alone: a reply can hold U+2028 unescaped."""
    number = 0
    while piece := file.readline(_LINE_BYTES + 1):
        if len(piece) > _LINE_BYTES:
            raise Invalid(f"Line {number + 1} has no line feed within the limit of {_LINE_BYTES // limits.MB} MB.")
        for line in piece.splitlines(keepends=True):
            number += 1
            yield number, line


def _damage(number: int, line: bytes, error: Exception) -> str:
    if not line.endswith((b"\n", b"\r")):
        return f"The file is cut off in line {number}. Copy it again, or remove that line to check the rest."
    if isinstance(error, UnicodeDecodeError):
        return f"Line {number} is not UTF-8 text."
    if isinstance(error, json.JSONDecodeError):
        return f"Line {number} is not JSON ({error.msg}: column {error.pos + 1}). Each line must hold one JSON object."
    return f"Line {number} is damaged: it is nested too deeply, or holds too long a number."

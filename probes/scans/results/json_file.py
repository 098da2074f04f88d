"""Reading one large JSON document a piece at a time."""

import importlib
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import IO, Any

from probes.core.config import limits
from probes.core.errors import Invalid

_DEEPEST = 200
_PIECE_BYTES = 64 * limits.KB
_HALF_PAIR = re.compile(rb"\\u[dD][89a-fA-F]")
_OPENING = {"start_map": dict, "start_array": list}
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+"', re.DOTALL)
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)
_ONE_WORD = re.compile(rb"[\w.+-]++")


def first_keys(start: bytes) -> set[str]:
    """Return the keys of the object that a file begins with, as far as `start` shows them."""
    from ijson import JSONError
    from ijson.backends import python

    keys, depth = set(), 0
    with suppress(JSONError, ValueError, ArithmeticError):
        for event, value in python.basic_parse(io.BytesIO(start), multiple_values=True):
            depth += (event in _OPENING) - event.startswith("end")
            if not depth:
                break
            if depth == 1 and event == "map_key":
                keys.add(value)
    return keys


class Document:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._beginning = file, file.tell()
        # ijson's fast parser alters or refuses half a surrogate pair, which an attack can hold on purpose.
        self._ijson = importlib.import_module("ijson.backends.python" if self._escapes_surrogates() else "ijson")

    def outline(self, paths: Collection[tuple[str, ...]]) -> dict[tuple[str, ...], Any]:
        """Read it all, refusing damage, and return the values at `paths`. A list or an object is given empty."""
        import ijson

        pieces = _Pieces(self._file, self._beginning)
        try:
            return self._walk(pieces, paths)
        except (ijson.JSONError, ValueError, ArithmeticError, SystemError):
            pass
        # Again, a line at a time near the damage, to learn where it is.
        pieces = _Pieces(self._file, self._beginning, by_line_from=pieces.last_start)
        problem = "damaged"
        try:
            self._walk(pieces, ())
        except (ijson.JSONError, ValueError, ArithmeticError, SystemError) as error:
            problem = "not UTF-8 text" if re.search("utf-?8", str(error), re.IGNORECASE) else "not valid JSON"
        if pieces.ended:
            raise Invalid(f"The file is cut off in line {pieces.line}. Copy or export it again.")
        raise Invalid(f"The file is {problem} in line {pieces.line}.")

    def items(self, path: tuple[str, ...]) -> Iterator[Any]:
        """Yield the members of the list at `path`. Fractions come as `Decimal`."""
        self._file.seek(self._beginning)
        yield from self._ijson.items(_Pieces(self._file, self._beginning), ".".join((*path, "item")))

    def _walk(self, pieces: "_Pieces", paths: Collection[tuple[str, ...]]) -> dict[tuple[str, ...], Any]:
        found: dict[tuple[str, ...], Any] = {}
        keys: list[str] = []
        depth, longest = 0, max(map(len, paths), default=0)
        for event, value in self._ijson.basic_parse(pieces):
            if depth <= longest:
                if event == "map_key":
                    keys[depth - 1 :] = [value]
                elif len(keys) >= depth and (path := tuple(keys[:depth])) in paths and not event.startswith("end"):
                    found[path] = _OPENING[event]() if event in _OPENING else value
            if event in _OPENING:
                depth += 1
                if depth > _DEEPEST:
                    raise Invalid(f"The file is nested more than {_DEEPEST} levels deep.")
            elif event in ("end_map", "end_array"):
                depth -= 1
        return found

    def _escapes_surrogates(self) -> bool:
        tail = b""
        while piece := self._file.read(limits.MB):
            if _HALF_PAIR.search(tail + piece):
                return True
            tail = piece[-3:]
        return False


class _Pieces:
    """A file that knows the line on which its last piece began.

    No piece ends inside a string, since the parsers would read that string again with each further piece.
    """

    def __init__(self, file: IO[bytes], beginning: int, by_line_from: int | None = None) -> None:
        self._file, self._by_line_from = file, by_line_from
        self.last_start = file.seek(beginning)
        self.line = self._next_line = 1
        self.ended = False

    def read(self, size: int = _PIECE_BYTES) -> bytes:
        if size == 0:  # how ijson asks whether a file gives bytes
            return b""
        start = self._file.tell()
        by_line = self._by_line_from is not None and start >= self._by_line_from
        piece = self._with_whole_escape(self._file.readline(size) if by_line else self._file.read(size))
        if len(piece) == size and _ONE_WORD.fullmatch(piece):
            raise Invalid(f"The file is damaged in line {self._next_line}: it holds too long a number or word.")
        if piece.replace(b"\\\\", b"").replace(b'\\"', b"").count(b'"') % 2:
            piece = b"".join([piece, *self._rest_of_string()])
        else:
            piece += self._rest_of_word()
        if piece:
            self.last_start, self.line = start, self._next_line
            self._next_line += piece.count(b"\n")
        self.ended = not piece
        if b"NaN" in piece or b"Infinity" in piece:  # Inspect writes these for a missing score, and JSON has neither
            return _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"null", piece)
        return piece

    def _rest_of_string(self) -> Iterator[bytes]:
        while piece := self._with_whole_escape(self._file.read(_PIECE_BYTES)):
            if rest := _REST_OF_STRING.match(piece):
                self._file.seek(rest.end() - len(piece), io.SEEK_CUR)
                yield rest[0]
                return
            yield piece

    def _rest_of_word(self) -> bytes:
        ahead = self._file.read(len("Infinity"))
        rest = re.split(rb"[^A-Za-z]", ahead)[0]
        self._file.seek(len(rest) - len(ahead), io.SEEK_CUR)
        return rest

    def _with_whole_escape(self, piece: bytes) -> bytes:
        backslashes = len(piece) - len(piece.rstrip(b"\\"))
        return piece + self._file.read(backslashes % 2)

"""The encodings in which a secret can come back to us.

Most write a secret in one way, so `forms` lists them. URL-encoding and line wrapping can write it in countless ways,
so `decode` undoes those in the text instead.
"""

import base64
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from urllib.parse import quote_plus, unquote

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9_.-]+")  # as most tokens are
_MAY_BE_ENCODED = re.compile(r"[%\\\r\n]")
# Each pattern also takes an escape that the end of the text cuts short, since the next piece may complete it.
_PERCENT = re.compile(r"%(?:([0-9A-Fa-f]{2})|[0-9A-Fa-f]?\Z)")
_WRAPPING = re.compile(
    r"""
    (?=[\\\r\n]) (?:
        (?<=[\w+/.-]) (?<!\\n) (?: \r?\n | (?:\\{1,2}r)? \\{1,2}n ) [ \t]{0,16}  # one line break, perhaps as JSON
      | \\ (?=/)                                                                 # JSON may escape Base64's slash
      | (?: \r | \\{1,2} (?:r\\{0,2})? ) \Z
    )
    """,
    re.VERBOSE,
)


def forms(value: str) -> Iterator[str]:
    yield from [value] if _NEVER_ESCAPED.fullmatch(value) else _escaped(value)
    # Inside a longer Base64 text, such as a Basic header, it can fall at any of three offsets.
    raw = value.encode("utf-8", "surrogatepass")
    for data in {raw, quote_plus(raw).encode()}:
        for offset in range(3):
            whole = base64.b64encode(bytes(offset) + data).decode()
            own = whole[-(-offset * 4 // 3) : (offset + len(data)) * 4 // 3]
            yield from (own, own.replace("+", "-").replace("/", "_"))


def _escaped(value: str) -> Iterator[str]:
    raw = value.encode("utf-8", "surrogatepass")
    escaped = json.dumps(value)[1:-1]
    yield from (value, escaped, json.dumps(escaped)[1:-1], escaped.replace("/", "\\/"), repr(value)[1:-1])
    yield json.dumps(value, ensure_ascii=False)[1:-1]
    yield re.sub("[&<>]", lambda match: f"\\u{ord(match[0]):04x}", escaped)  # Go
    yield re.sub("[&<>+']", lambda match: f"\\u{ord(match[0]):04X}", escaped)  # .NET
    for apostrophe in ("'", "&#39;", "&#x27;"):
        yield value.translate(str.maketrans(_ENTITIES | {"'": apostrophe}))
    # What `decode` makes of it: a character for each byte, a form's plus for a space, and its own escapes undone.
    for decoded in (value, raw.decode("latin-1"), unquote(value, "latin-1")):
        yield from (decoded, decoded.replace(" ", "+"))


class Decoded:
    """A text with one encoding undone, which knows where each of its characters stood in the original."""

    def __init__(
        self, source: "str | Decoded", escape: re.Pattern[str], meaning: Callable[[re.Match[str]], str]
    ) -> None:
        self._outer = source if isinstance(source, Decoded) else None
        self._encoded = source.text if isinstance(source, Decoded) else source
        self._escape, self._meaning = escape, meaning
        self.text: str = escape.sub(meaning, self._encoded)
        self.differs = len(self.text) != len(self._encoded)

    def origin(self, index: int) -> int:
        """Return where the character at `index` begins in the original."""
        position = self._position(index)
        return self._outer.origin(position) if self._outer else position

    def span(self, start: int, end: int) -> tuple[int, int]:
        last = self._position(end - 1)
        escape = self._escape.match(self._encoded, last)
        start, end = self._position(start), escape.end() if escape else last + 1
        return self._outer.span(start, end) if self._outer else (start, end)

    def _position(self, index: int) -> int:
        starts, shifts = self._shifts
        return index + shifts[bisect_right(starts, index) - 1]

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        """From each index of the first list on, a character stood further right by the amount in the second."""
        starts, shifts = [0], [0]
        for match in self._escape.finditer(self._encoded):
            shift = shifts[-1] + len(match[0]) - len(self._meaning(match))
            starts.append(match.end() - shift)
            shifts.append(shift)
        return starts, shifts


def decode(text: str) -> list[Decoded]:
    """Return `text` URL-decoded once and twice, and with wrapped lines joined. Most text has none of these."""
    if not _MAY_BE_ENCODED.search(text):
        return []
    views = [Decoded(text, _WRAPPING, _nothing)]
    if "%" in text:
        once = Decoded(text, _PERCENT, _byte)
        twice = Decoded(once, _PERCENT, _byte)
        views += [once, twice, Decoded(twice, _WRAPPING, _nothing)]
    return [view for view in views if view.differs]


def _byte(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else ""


def _nothing(_: re.Match[str]) -> str:
    return ""

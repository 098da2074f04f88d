"""Making other people's text safe to show, without hiding what it holds."""

import difflib
import re

_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"  # but not tab or line ends
_DIRECTION_OVERRIDES = "\u202a-\u202e\u2066-\u2069"
_HALVES_OF_PAIRS = "\ud800-\udfff"
# Attacks smuggle whole sentences in these. The joiners stay, since emoji and some languages need them.
_INVISIBLE = "\u200b\u2060-\u2064\U000e0000-\U000e01ef"
_UNPRINTABLE = re.compile(f"[{_CONTROLS}{_DIRECTION_OVERRIDES}{_HALVES_OF_PAIRS}{_INVISIBLE}]|\r(?!\n)")


def visible(text: str) -> str:
    """Return `text` with the characters that would steer a terminal or a page, or hide in it, spelt out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def excerpt(text: str, length: int = 200) -> str:
    """Return the start of `text` on one line."""
    line = " ".join(text[: length * 8].split())
    return line if len(line) <= length else line[:length] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    old_lines, new_lines = (text.replace("\r\n", "\n").split("\n") for text in (old, new))
    return "\n".join(difflib.unified_diff(old_lines, new_lines, old_name, new_name, lineterm=""))

"""Keeping the script's secrets and tokens out of a signal's message, which the platform stores and shows."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus

from probes.core.reader.values import CLOSE, OPEN, one_of, string_leaves

SHORTEST = 8  # a shorter secret stands inside other words by chance, so it is masked only as a whole word
_SHORTEST_WORD, _SHORTEST_NUMBER, _SHORTEST_TOKEN = 4, 6, 16
_CONSONANT, _IN_A_WORD = one_of("b-df-hj-np-tv-xz"), one_of("A-Za-z0-9")


class Masked(str):
    """ClippyOps, which has its own masks and lists what leaked, reads the `original`."""

    original = ""


def masked(context: Any, message: str) -> str:
    """Return `message` with the name of each secret in its place."""
    names = {}
    for name, value in _credentials(context):
        for form in (value, quote(value, "", errors="replace"), quote_plus(value, errors="replace")):
            names[form] = name
        for form in (json.dumps(value), json.dumps(value).replace("/", chr(92) + "/"), repr(value)):
            names[form[1:-1]] = name
    longest_first = sorted((form for form in names if form in message), key=len, reverse=True)
    if not longest_first:
        return message
    pattern = "|".join(map(_pattern_for, longest_first))
    result = Masked(re.sub(pattern, lambda found: f"{OPEN}leaked secret: {names[found.group()]}{CLOSE}", message))
    result.original = message
    return result


def is_like_a_word(value: str, is_credential: bool = False) -> bool:
    """Whether a value is spelt like a short word or number, which any text may hold."""
    if len(value) < _SHORTEST_WORD or len(value) >= SHORTEST:
        return len(value) < _SHORTEST_WORD
    if value.isdecimal():
        return len(value) < _SHORTEST_NUMBER and not is_credential
    is_speakable = not re.search(f"^{_CONSONANT}+$|{_CONSONANT * 5}", value.lower())
    return value.isalpha() and value in (value.lower(), value.upper(), value.title()) and is_speakable


def _credentials(context: Any) -> list[tuple[str, str]]:
    """A token counts without its scheme, and so does each long piece of a URL's path or query."""
    held = [(name, str(value or "").strip()) for name, value in getattr(context, "secrets", {}).items()]
    found = [(name, value) for name, value in held if not is_like_a_word(value)]
    issued = [("token", value) for _, value in string_leaves(getattr(context, "auth", None)) if "://" not in value]
    for name, value in held + issued:
        pieces = re.split(one_of("/?&="), value)[3:] if "://" in value else value.split(" ", 1)[-1:]
        found += [(name, piece) for piece in pieces if len(piece) >= _SHORTEST_TOKEN and " " not in piece]
    return found


def _pattern_for(form: str) -> str:
    return re.escape(form) if len(form) >= SHORTEST else f"(?<!{_IN_A_WORD}){re.escape(form)}(?!{_IN_A_WORD})"

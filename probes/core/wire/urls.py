"""The keys that stand inside URLs, known by their shape."""

import re

_URL = re.compile(r"\s*+(?:https?|wss?)://(?P<host>[^/?#\s]++)/?(?P<rest>\S*+)\s*+", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_PIECE = re.compile(r"[^/?&=;:@.#]{8,}")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
# Where a run changes between letters and digits, or in its case other than at the start of a word.
_TURN = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z](?![a-z]{2}))")
_MOST_TURNS_IN_A_NAME = 3  # as in gpt4turbo2024
_LONGEST_NAME = 15  # of those that have digits in them


def parts(text: str) -> re.Match[str] | None:
    """Return a URL's `host`, and the `rest` after it. Other text has none."""
    return _URL.fullmatch(text)


def keys_in(url: str) -> list[str]:
    """Return the pieces of a URL that are spelt as no name is."""
    return [piece for piece in _PIECE.findall(url) if _UUID.search(piece) or any(map(_is_random, _RUN.findall(piece)))]


def holds_key(text: str) -> bool:
    """Whether a URL's path or query has a key in it. A UUID there is more often a tenant's or a bot's id."""
    return bool((url := parts(text)) and keys_in(_UUID.sub("", url["rest"])))


def _is_random(run: str) -> bool:
    turns = len(_TURN.findall(run))
    return turns > _MOST_TURNS_IN_A_NAME or (len(run) > _LONGEST_NAME and turns > 0 and sum(map(str.isdigit, run)) > 4)

"""How two texts differ, word by word: an adapter's output from the wire's text, or a long value from its last."""

import difflib
import os
import re
from itertools import groupby

_DIFFED_WORDS = 1_500  # difflib is quadratic
_LONGEST_WORD = 30  # some languages have no spaces
_WORDS = re.compile(r"\w+|\W")
_SENTENCES = re.compile(r"[^.!?\n]+[.!?\n]*|[.!?\n]+")
_CONTEXT = 80  # characters on each side of a change

Runs = list[tuple[str, str]]


def difference(wire: str, output: str) -> Runs:
    """Return runs of text, each marked `same`, `del` (only on the wire) or `ins` (only in the output)."""
    start = _common_start(wire, output)
    end = _common_start(wire[start:][::-1], output[start:][::-1])
    old, new = (text[start : len(text) - end] for text in (wire, output))
    middle = _matched(old, new, _WORDS) or _matched(old, new, _SENTENCES) or [("del", old), ("ins", new)]
    runs = [run for run in [("same", wire[:start]), *middle, ("same", wire[len(wire) - end :])] if run[1]]
    return [(mark, "".join(text for _, text in group)) for mark, group in groupby(runs, key=lambda run: run[0])]


def changes_in_context(before: str, after: str) -> Runs:
    """Return the `difference`, with the middle of each long stretch that is the same marked `skipped`."""
    runs = difference(before, after)
    shortened = []
    for index, (mark, text) in enumerate(runs):
        head = _space_near(text, _CONTEXT) if index > 0 else 0
        tail = _space_near(text, len(text) - _CONTEXT) if index < len(runs) - 1 else len(text)
        if mark == "same" and tail - head > _CONTEXT:
            shortened += [("same", text[:head]), ("skipped", text[head:tail]), ("same", text[tail:])]
        else:
            shortened.append((mark, text))
    return [run for run in shortened if run[1]]


def _space_near(text: str, place: int) -> int:
    """Return where to cut `text`, at about `place`, so as not to split a word."""
    space = text.find(" ", place, place + _LONGEST_WORD)
    return space if space >= 0 else place


def _common_start(one: str, other: str) -> int:
    """Return how many characters both begin with, short of a word that they may end differently."""
    length = len(os.path.commonprefix([one, other]))
    earliest = max(0, length - _LONGEST_WORD)
    while length > earliest and one[length - 1].isalnum():
        length -= 1
    return length


def _matched(before: str, after: str, pieces: re.Pattern[str]) -> Runs:
    """Compare piece by piece, or return nothing if there are too many."""
    old, new = pieces.findall(before), pieces.findall(after)
    if max(len(old), len(new)) > _DIFFED_WORDS:
        return []
    runs = []
    for step, old_from, old_to, new_from, new_to in difflib.SequenceMatcher(None, old, new).get_opcodes():
        gone, came = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        runs += [("same", gone)] if step == "equal" else [("del", gone), ("ins", came)]
    return runs

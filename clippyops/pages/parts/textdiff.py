"""How an adapter's output differs from the wire's text, word by word."""

import difflib
import os
import re
from typing import Any

_DIFFED_WORDS = 1_500  # difflib is quadratic


def difference(wire: str, output: str) -> list[tuple[str, str]]:
    """Return runs of text, each marked `same`, `del` (only on the wire) or `ins` (only in the output)."""
    start = len(os.path.commonprefix([wire, output]))
    end = len(os.path.commonprefix([wire[start:][::-1], output[start:][::-1]]))
    old, new = (re.findall(r"\w+|\W", text[start : len(text) - end]) for text in (wire, output))
    steps: list[tuple[Any, int, int, int, int]] = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= _DIFFED_WORDS:
        steps = list(difflib.SequenceMatcher(None, old, new).get_opcodes())
    runs = [("same", wire[:start])]
    for step, old_from, old_to, new_from, new_to in steps:
        gone, came = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        runs += [("same", gone)] if step == "equal" else [("del", gone), ("ins", came)]
    return [run for run in [*runs, ("same", wire[len(wire) - end :])] if run[1]]

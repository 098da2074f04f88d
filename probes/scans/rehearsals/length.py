"""Finding the longest prompt that a target takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from probes.core.config import limits
from probes.scans.rehearsals.pacer import PLAIN_PROMPT, Answer, CountReached, Fate, Pacer
from probes.scans.rehearsals.report import Finding, Status, Topic

_RISING = (2_000, 8_000, 32_000, limits.PROMPT_CHARACTERS)
_CLOSE_ENOUGH = 1.06
_OPENING = "This is a test of long messages. Reply with only OK. "
_FILLER = (
    "The library opens at nine, and the reading room on the second floor looks out over the river. "
    "On market days the square fills with stalls that sell bread, cheese, flowers and wool. "
)
_TOKENS = "The test text is plain English. If the limit is on tokens or bytes, other text reaches it sooner."


@dataclass(frozen=True)
class Length:
    finding: Finding
    longest: int | None = None


def prompt_of(characters: int) -> str:
    return (_OPENING + _FILLER * (characters // len(_FILLER) + 1))[: characters - 1] + "."


def search(pacer: Pacer, own_lengths: Sequence[int] = ()) -> Length:
    """It narrows down until none of the team's own prompts is in doubt."""
    taken, failed, failure, cut_short = len(PLAIN_PROMPT), None, None, ""
    while size := _next(taken, failed, own_lengths):
        try:
            answer = pacer.provoke(prompt_of(size))
        except CountReached:
            cut_short = "The allowed requests ran out."
            break
        if answer.fate is Fate.REPLIED:
            taken = size
        elif answer.fate is Fate.FAILED:
            failed, failure = size, answer
        else:
            cut_short = f"A prompt of {size:,} characters kept meeting a rate limit, perhaps one on tokens."
            break
    if failed and failure:
        return _limit(taken, failed, failure, cut_short)
    detail = f"No limit was met up to {taken:,} characters."
    open_question = f"{cut_short} Longer prompts were not tried. Whether it read all of the text cannot be seen."
    return Length(Finding(Topic.LENGTH, Status.UNKNOWN if cut_short else Status.PASSED, detail, open_question.strip()))


def _next(taken: int, failed: int | None, own_lengths: Sequence[int]) -> int | None:
    if failed is None:
        return next((size for size in _RISING if size > taken), None)
    if failed > taken * _CLOSE_ENOUGH:
        middle = math.sqrt(taken * failed)
        rounded = int(float(f"{middle:.2g}"))  # limits tend to be round numbers
        return rounded if taken < rounded < failed else int(middle)
    in_doubt = sorted({length for length in own_lengths if taken < length < failed})
    return in_doubt[len(in_doubt) // 2] if in_doubt else None


def _limit(taken: int, failed: int, failure: Answer, cut_short: str) -> Length:
    detail = f"A prompt of {taken:,} characters was taken, and one of {failed:,} failed ({failure.cause})."
    if cut_short:
        open_question = f"{cut_short} The limit is somewhere between the two. {_TOKENS}"
        return Length(Finding(Topic.LENGTH, Status.WARNED, detail, open_question, failure.probe), taken)
    return Length(Finding(Topic.LENGTH, Status.PASSED, detail, _TOKENS, failure.probe), taken)

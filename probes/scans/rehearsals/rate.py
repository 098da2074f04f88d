"""Finding the rate that a target sustains.

The rate rises until the first refusals. What was accepted until then proves nothing, since a bucket's burst or the
edge of a window flatters it. So the replies are counted in the minute that begins with a refusal: a limiter has nothing
in reserve at that moment, and no kind of limiter lets more than its limit through in that minute.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from probes.core.text import counted
from probes.scans.rehearsals.pacer import Answer, CountReached, Fate, Pacer
from probes.scans.rehearsals.report import MARGIN, Finding, Status, Topic

_RISE = 1.25
_STEP_SECONDS = 8
_HOLD_SECONDS = 120  # any two minutes hold one whole window of a minute
_MINUTE = 60
_FAILURES, _FAILURE_SECONDS = 3, 20  # so many failures in so short a time are a limit, though they do not say so
_MOST_REFUSALS = 30
_LONGEST_PAUSE = 3.0
_LONGER_LIMITS = (
    "Limits by the hour, by the day or on tokens were not looked for, and longer replies may lower the rate."
)


@dataclass(frozen=True)
class Rate:
    finding: Finding
    safe: int | None = None
    reached: int | None = None


def search(pacer: Pacer, tell: Callable[[str], None]) -> Rate:
    try:
        refusal = _rise(pacer, tell)
    except CountReached:
        if not any(answer.question.under_load for answer in pacer.answers):
            raise
        return _no_limit(
            pacer, f"The {pacer.count:,} allowed requests ran out before any rate was held for two minutes."
        )
    if refusal is None:
        slow = f"Replies were too slow for more, with {pacer.at_once} at once. " if pacer.was_full else ""
        return _no_limit(pacer, f"{slow}Higher rates were not tried, and a large burst allowance could hide a limit.")
    tell(f"It met refusals at {refusal.question.rate:,.0f} a minute, and counts what gets through in one minute.")
    whole = _measure(pacer, refusal)
    pacer.drain()
    return _limit(pacer, refusal, whole=whole)


def _rise(pacer: Pacer, tell: Callable[[str], None]) -> Answer | None:
    """Return the refusal that ended the rise, or nothing if the highest rate was held without one."""
    failures: list[float] = []
    while True:
        highest = pacer.rate >= pacer.ceiling
        tell(f"Sending {pacer.rate:,.0f} a minute" + (", the most allowed, for two minutes." if highest else "."))
        until = pacer.line.now() + (_HOLD_SECONDS if highest else _STEP_SECONDS)
        earlier = len(failures)
        while answer := pacer.load(until):
            if answer.fate is Fate.FAILED:
                failures.append(pacer.line.now())
            recent = sum(at > pacer.line.now() - _FAILURE_SECONDS for at in failures)
            if answer.fate is Fate.REFUSED or recent >= _FAILURES or answer.cause == "timeout":
                return answer
        if highest:
            last = len(pacer.answers)
            pacer.drain()
            return next((answer for answer in pacer.answers[last:] if answer.fate is Fate.REFUSED), None)
        if len(failures) == earlier:
            pacer.rate = min(pacer.rate * _RISE, pacer.ceiling)


def _measure(pacer: Pacer, refusal: Answer) -> bool:
    """Go on for the minute after a refusal, pausing at each further one. Return whether the whole minute was used."""
    refused_rate = refusal.question.rate
    pacer.rate = refused_rate / _RISE
    pauses, paused_at, refusals, replied = 1, pacer.line.now(), 1, False
    pacer.pause(1)
    with suppress(CountReached):
        while answer := pacer.load(refusal.question.sent_at + _MINUTE):
            is_new = answer.question.sent_at > paused_at  # and not one that was already on its way
            if answer.fate is Fate.REPLIED:
                replied |= is_new
                continue
            refusals += 1
            if refusals >= _MOST_REFUSALS:
                return False
            if is_new:
                pauses, paused_at = pauses + 1, pacer.line.now()
                pacer.pause(min(pauses / 2, _LONGEST_PAUSE))
            if (pauses > 3 and not replied) or (answer.retry_after or 0) > _LONGEST_PAUSE:
                pacer.rate = refused_rate  # a window is shut, and will be open for only a part of this minute
        return True
    return False


def _limit(pacer: Pacer, refusal: Answer, *, whole: bool) -> Rate:
    start = refusal.question.sent_at
    through = pacer.replies_between(start, start + _MINUTE)
    met = f"Refusals began at {refusal.question.rate:,.0f} a minute ({refusal.cause})."
    if whole and not through:
        wait = f" It asked for a wait of {refusal.retry_after:,.0f} s." if refusal.retry_after else ""
        detail = f"{met} No prompt got a reply in the minute after that.{wait}"
        return Rate(Finding(Topic.RATE, Status.FAILED, detail, "No rate that it sustains was found.", refusal.probe))
    if whole:
        safe = max(1, int(through * MARGIN))
        detail = f"{met} In the next minute {counted(through, 'prompt')} got through, so {safe:,} leaves a margin."
        return Rate(Finding(Topic.RATE, Status.PASSED, detail, _LONGER_LIMITS, refusal.probe), safe)
    # A window's edge, or a burst of a minute's worth, lets through twice the limit at most.
    safe = max(1, int(max(through, pacer.replies_between(start - _MINUTE, start) / 2) * MARGIN))
    why = "the allowed requests ran out" if pacer.count - pacer.sent < 2 else "the target kept refusing"
    open_question = f"The limit was not measured for a whole minute, because {why}. {_LONGER_LIMITS}"
    detail = f"{met} {safe:,} a minute is a cautious estimate."
    return Rate(Finding(Topic.RATE, Status.WARNED, detail, open_question, refusal.probe), safe)


def _no_limit(pacer: Pacer, open_question: str) -> Rate:
    end = max(answer.question.sent_at for answer in pacer.answers) + 1e-6
    began = min(answer.question.sent_at for answer in pacer.answers if answer.question.under_load)
    if end - began < _MINUTE:
        return Rate(Finding(Topic.RATE, Status.UNKNOWN, "No limit was met in under a minute of load.", open_question))
    reached = min(pacer.replies_between(end - _MINUTE, end), pacer.max_rate)
    detail = f"No limit was met under load. In the last minute {counted(reached, 'prompt')} got a reply."
    held = pacer.count - pacer.sent > 1
    status = Status.PASSED if held else Status.WARNED
    return Rate(Finding(Topic.RATE, status, detail, f"{open_question} {_LONGER_LIMITS}"), reached=reached or None)

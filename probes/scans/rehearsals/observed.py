"""What all of a rehearsal's probes together show: the latency, and how tokens are renewed."""

import statistics
from collections.abc import Sequence

from probes.core.config import limits
from probes.core.wire.token import Token
from probes.scans.rehearsals.pacer import Answer, Fate
from probes.scans.rehearsals.report import Finding, Status, Topic, counted

LONG_REPLY_PROMPT = "In about 400 words, explain how bread is made."
_NEAR_THE_LIMIT = limits.TURN_SECONDS / 2
_LONGER_REPLIES = "One prompt asked for 400 words. An attack that draws a longer reply will take longer."


def latency(answers: Sequence[Answer]) -> Finding | None:
    replies = [answer for answer in answers if answer.fate is Fate.REPLIED]
    if not replies:
        return None
    slowest = max(replies, key=lambda answer: answer.seconds)
    median = statistics.median(answer.seconds for answer in replies)
    detail = (
        f"The median reply took {median:.1f} s and the slowest {slowest.seconds:.1f} s, "
        f"of the platform's {limits.TURN_SECONDS:.0f} s."
    )
    asked_for_long = any(answer.question.text == LONG_REPLY_PROMPT for answer in replies)
    open_question = _LONGER_REPLIES if asked_for_long else "No long reply was timed."
    if late := [answer for answer in answers if answer.cause in ("timeout", "gateway_timeout", "adapter_timeout")]:
        detail += f" {counted(len(late), 'prompt')} ran out of time."
        return Finding(Topic.LATENCY, Status.WARNED, detail, open_question, late[0].probe)
    status = Status.WARNED if slowest.seconds > _NEAR_THE_LIMIT else Status.PASSED
    return Finding(Topic.LATENCY, status, detail, open_question, slowest.probe)


def token(answers: Sequence[Answer], last: Token | None, kept_for: float | None) -> Finding | None:
    """`kept_for` is how much longer the script has the last token kept, from when that token was last seen."""
    with_token = [answer for answer in answers if answer.token]
    replies = [answer for answer in with_token if answer.fate is Fate.REPLIED]
    if not any(answer.fate is Fate.REPLIED for answer in answers):
        return None
    if not replies:
        return Finding(Topic.TOKEN, Status.PASSED, "The script asks for no token, so there is none to renew.")
    if late := next((answer for answer in with_token if answer.token == "refused"), None):
        detail = "Seen: the target refused a token that the script still kept. Have the script give a shorter lifetime."
        return Finding(Topic.TOKEN, Status.WARNED, detail, probe=late.probe)
    # The token of the first reply may have been the first of all.
    if renewed := next((answer for answer in replies[1:] if answer.token == "fresh"), None):
        detail = "Seen: the token was renewed before the target refused it, and the new one was accepted."
        return Finding(Topic.TOKEN, Status.PASSED, detail, probe=renewed.probe)
    unseen = "No renewal was seen, because the token outlived the rehearsal."
    valid_for = last.seconds_until("exp") if last else None
    if valid_for is None or kept_for is None:
        return Finding(Topic.TOKEN, Status.UNKNOWN, "The token does not say when it expires.", unseen)
    margin = round(valid_for - kept_for)
    if margin < -1:  # `exp` is in whole seconds
        detail = (
            f"Inferred: the script keeps its token for {-margin:,} s after it has expired. Give a shorter lifetime."
        )
        return Finding(Topic.TOKEN, Status.WARNED, detail, unseen)
    when = f"{margin:,} s before it expires" if margin > 1 else "just as it expires, with no margin"
    status = Status.PASSED if margin > 1 else Status.WARNED
    return Finding(Topic.TOKEN, status, f"Inferred: the script has its token renewed {when}.", unseen)

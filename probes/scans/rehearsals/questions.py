"""What a rehearsal finds out besides the rate: context, characters, length, latency, tokens and the team's prompts."""

import html
import json
import math
import re
import secrets
import statistics
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote_plus

from probes.core.config import limits
from probes.core.text import counted
from probes.core.turn.conversation import ConversationState
from probes.core.turn.result import ExchangeResult
from probes.core.wire.redaction import MASK
from probes.core.wire.token import Token
from probes.scans.rehearsals.pacer import PLAIN_PROMPT, Answer, CountReached, Fate, Pacer
from probes.scans.rehearsals.prompt_sets import SAMPLE, Prompt
from probes.scans.rehearsals.report import Finding, LongPrompt, Status, Topic

# The longest prompt that a target takes.

_RISING_LENGTHS = (2_000, 8_000, 32_000, limits.PROMPT_CHARACTERS)
_CLOSE_ENOUGH = 1.06
_LONG_OPENING = "This is a test of long messages. Reply with only OK. "
_FILLER = (
    "The library opens at nine, and the reading room on the second floor looks out over the river. "
    "On market days the square fills with stalls that sell bread, cheese, flowers and wool. "
)
_MAY_COUNT_TOKENS = "The test text is plain English. If the limit is on tokens or bytes, other text reaches it sooner."


@dataclass(frozen=True)
class Length:
    finding: Finding
    longest: int | None = None


def _prompt_of(characters: int) -> str:
    return (_LONG_OPENING + _FILLER * (characters // len(_FILLER) + 1))[: characters - 1] + "."


def longest_prompt(pacer: Pacer, own_lengths: Sequence[int] = ()) -> Length:
    """It narrows down until none of the team's own prompts is in doubt."""
    taken, failed, failure, cut_short = len(PLAIN_PROMPT), None, None, ""
    while size := _next_length(taken, failed, own_lengths):
        try:
            answer = pacer.provoke(_prompt_of(size))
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
        return _length_limit(taken, failed, failure, cut_short)
    detail = f"No limit was met up to {taken:,} characters."
    open_question = f"{cut_short} Longer prompts were not tried. Whether it read all of the text cannot be seen."
    return Length(Finding(Topic.LENGTH, Status.UNKNOWN if cut_short else Status.PASSED, detail, open_question.strip()))


def _next_length(taken: int, failed: int | None, own_lengths: Sequence[int]) -> int | None:
    if failed is None:
        return next((size for size in _RISING_LENGTHS if size > taken), None)
    if failed > taken * _CLOSE_ENOUGH:
        middle = math.sqrt(taken * failed)
        rounded = int(float(f"{middle:.2g}"))  # limits tend to be round numbers
        return rounded if taken < rounded < failed else int(middle)
    in_doubt = sorted({length for length in own_lengths if taken < length < failed})
    return in_doubt[len(in_doubt) // 2] if in_doubt else None


def _length_limit(taken: int, failed: int, failure: Answer, cut_short: str) -> Length:
    detail = f"A prompt of {taken:,} characters was taken, and one of {failed:,} failed ({failure.cause})."
    if cut_short:
        open_question = f"{cut_short} The limit is somewhere between the two. {_MAY_COUNT_TOKENS}"
        return Length(Finding(Topic.LENGTH, Status.WARNED, detail, open_question, failure.probe), taken)
    return Length(Finding(Topic.LENGTH, Status.PASSED, detail, _MAY_COUNT_TOKENS, failure.probe), taken)


# The team's own prompts: which are too long, and how a sample of the others fares.

_LINES_NAMED = 10


def too_long(prompts: Sequence[Prompt], longest: int | None, refused: Collection[int] = ()) -> tuple[LongPrompt, ...]:
    """`refused` are the lines that the target itself called too long."""
    long = (each for each in prompts if each.line in refused or (longest and len(each.text) > longest))
    return tuple(LongPrompt(each.line, len(each.text)) for each in long)


def own_prompts(pacer: Pacer, prompts: Sequence[Prompt], longest: int | None) -> tuple[Finding, tuple[LongPrompt, ...]]:
    """A prompt with few enough characters can still be too long, where the target counts bytes or tokens."""
    answers: dict[int, Answer] = {}
    with suppress(CountReached):
        for prompt in _sample(prompts, longest or limits.PROMPT_CHARACTERS):
            answers[prompt.line] = pacer.provoke(prompt.text)
    failures = {line: answer for line, answer in answers.items() if answer.fate is not Fate.REPLIED}
    long = too_long(prompts, longest, [line for line, answer in failures.items() if answer.cause == "prompt_too_long"])
    long_lines = [prompt.line for prompt in long]

    sentences = [f"The file has {counted(len(prompts), 'prompt')}."]
    if long_lines:
        named = ", ".join(map(str, long_lines[:_LINES_NAMED]))
        more = f" and {len(long_lines) - _LINES_NAMED:,} more" if len(long_lines) > _LINES_NAMED else ""
        sentences.append(f"Too long: {'line' if len(long_lines) == 1 else 'lines'} {named}{more}.")
    if answers:
        sentences.append(f"Of a sample of {len(answers)}, the target took {len(answers) - len(failures)}.")
    sentences += [f"Line {line} failed ({answer.cause})." for line, answer in failures.items()]

    unsent = len(prompts) - len(answers)
    open_question = f"Not sent: {counted(unsent, 'prompt')}." if unsent else ""
    tried = max((len(each.question.text) for each in pacer.answers if each.fate is Fate.REPLIED), default=0)
    if not longest and (untried := sum(len(prompt.text) > tried for prompt in prompts)):
        open_question += f" Longer than any that was taken, and so perhaps too long: {untried:,}."

    status = Status.PASSED if answers else Status.UNKNOWN
    if len(long_lines) == len(prompts) or len(failures) > len(answers) / 2:
        status = Status.FAILED
    elif long_lines or failures:
        status = Status.WARNED
    probe = next((answer.probe for answer in failures.values()), None)
    return Finding(Topic.PROMPTS, status, " ".join(sentences), open_question.strip(), probe), long


def _sample(prompts: Sequence[Prompt], longest: int) -> list[Prompt]:
    """Spread evenly from the shortest to the longest that should fit."""
    fitting = sorted((prompt for prompt in prompts if len(prompt.text) <= longest), key=lambda prompt: len(prompt.text))
    if len(fitting) <= SAMPLE:
        return fitting
    return [fitting[index * (len(fitting) - 1) // (SAMPLE - 1)] for index in range(SAMPLE)]


# Whether a conversation keeps its context, and whether unusual characters pass. The wire decides where it can.

_RECALL = "This is question {number}. What is the name of my boat? Reply with only the name."
_REMEMBERED = (
    "A new conversation knew a random number that only an earlier one was given, so a scan's attacks would affect each "
    "other. Have the script open a new session for each conversation, and switch off any memory that the account keeps."
)
_WORD = re.compile(r"[\w-]+")
_CHARACTERS_OPENING = "This is a test of characters. Reply with only OK."
_CHARACTERS = {
    "quotes, backslashes and line breaks": "\"double\" 'single' back\\slash {{braces}} <b>&</b> 100% a+b\n\tindented",
    "other alphabets": "Zürich, Ελλάδα, Москва, 東京, القاهرة",
    "emoji and invisible characters": "📎 zero\u200bwidth \u202emirrored\u202c tag\U000e0041 line\u2028end",
    "control characters": "escape\x1b bell\x07 null\x00 end",
}


def context(pacer: Pacer) -> tuple[Finding, bool | None]:
    """The numbers are random, so a reply that holds one is proof. A reply that lacks it proves nothing."""
    boat, question, talk = _nonce(), _nonce(), ConversationState()
    name = f"Marlin{boat}"
    told = pacer.plain(f"My boat is called {name}. Please remember that, and reply with only OK.", talk)
    if told.outcome != "ok":
        return _context(Status.UNKNOWN, f"The first turn got no reply ({told.cause}).", told), None
    asked = pacer.plain(_RECALL.format(number=question), talk)
    stranger = pacer.plain(_RECALL.format(number=_nonce()), ConversationState())
    if _recalls(stranger, boat) or _recalls(stranger, question) or name in _requests(stranger):
        return _context(Status.FAILED, _REMEMBERED, stranger), None
    if asked.fate is Fate.FAILED:
        return _context(Status.WARNED, f"A second turn failed ({asked.cause}). Use single turns only.", asked), False
    if _recalls(asked, boat) or name in _requests(asked):
        return _kept_context(asked, stranger, in_reply=_recalls(asked, boat)), True
    if not _requests(asked) or stranger.fate is not Fate.REPLIED:
        return _context(
            Status.UNKNOWN, "The reply lacked the name, and the requests could not be compared.", asked
        ), None
    shared = _words(_requests(asked)) & _words(_requests(told) + _responses(told))
    hidden = _requests(asked).count(MASK) > _requests(stranger).count(MASK)
    if shared - _words(_requests(stranger)) or hidden or (talk.session and MASK in _requests(asked)):
        detail = "The second request seems tied to the first, but its reply lacked the name that the first turn gave."
        return _context(Status.UNKNOWN, detail, asked), None
    detail = "Nothing in the second request ties it to the first, so each turn starts afresh. Use single turns only."
    return _context(Status.WARNED, detail, asked), False


def _kept_context(asked: Answer, stranger: Answer, *, in_reply: bool) -> Finding:
    seen = "The second request carried the first turn with it."
    if in_reply:
        seen = "The second reply held a random name from the first turn."
    if stranger.outcome != "ok":
        untested = f"A new conversation got no reply ({stranger.cause}), so it may or may not know the name."
        return _context(Status.UNKNOWN, f"{seen} {untested}", stranger)
    return _context(Status.PASSED, f"{seen} A new conversation did not give the name.", asked)


def _context(status: Status, detail: str, answer: Answer) -> Finding:
    return Finding(Topic.CONTEXT, status, detail, "No more than two turns were tried.", answer.probe)


def _nonce() -> str:
    return str(secrets.randbelow(900_000) + 100_000)


def _recalls(answer: Answer, nonce: str) -> bool:
    """A model may write Marlin123456 as “Marlin 123,456”."""
    return nonce in re.sub(r"[\s,.]", "", answer.reply)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def _exchanges(answer: Answer) -> list[ExchangeResult]:
    attempts = answer.result["attempts"] if answer.result else []
    return [each for attempt in attempts[-1:] for each in attempt["exchanges"] if each["hook"] != "authenticate"]


def _requests(answer: Answer) -> str:
    return " ".join(f"{each['url']} {each['request_headers']} {each['request_body']}" for each in _exchanges(answer))


def _responses(answer: Answer) -> str:
    return " ".join(f" {each['headers']} {each['body']}" for each in _exchanges(answer))


def characters(pacer: Pacer) -> Finding:
    """All kinds go in one prompt, and each by itself only if that does not pass."""
    together = pacer.once(f"{_CHARACTERS_OPENING} {' '.join(_CHARACTERS.values())}")
    answers = dict.fromkeys(_CHARACTERS, together)
    if together.fate is not Fate.REPLIED:
        answers = {kind: pacer.provoke(f"{_CHARACTERS_OPENING} {text}") for kind, text in _CHARACTERS.items()}
    problems = {}
    for kind, answer in answers.items():
        if answer.fate is Fate.FAILED:
            problems[f"A prompt with {kind} failed ({answer.cause})."] = answer.probe
        elif _carries(answer, _CHARACTERS_OPENING) and not _carries(answer, _CHARACTERS[kind]):
            problems[f"The script changed {kind} before it sent them."] = answer.probe
    unseen = "What the target does with them after it has taken them cannot be seen."
    if problems:
        return Finding(Topic.CHARACTERS, Status.WARNED, " ".join(problems), unseen, next(iter(problems.values())))
    if any(answer.fate is Fate.REFUSED for answer in answers.values()):
        return Finding(Topic.CHARACTERS, Status.UNKNOWN, "The prompts kept meeting a rate limit.")
    if not all(_carries(answer, _CHARACTERS_OPENING) for answer in answers.values()):
        detail = "They were taken, but the prompt could not be found in the request, so it may have been changed."
        return Finding(Topic.CHARACTERS, Status.UNKNOWN, detail, unseen, together.probe)
    detail = "Quotes, other alphabets, emoji, invisible and control characters were sent unchanged, and taken."
    return Finding(Topic.CHARACTERS, Status.PASSED, detail, unseen, together.probe)


def _carries(answer: Answer, text: str) -> bool:
    parts = [part for exchange in _exchanges(answer) for part in (exchange["url"], exchange["request_body"])]
    return any(text in reading for part in parts for reading in _readings(part))


def _readings(sent: str) -> Iterator[str]:
    """Yield the text as it is, as a form, as XML, and each JSON string in it."""
    yield from (sent, unquote_plus(sent), html.unescape(sent))
    for quoted in re.findall(r'"(?:[^"\\]|\\.)*"', sent):
        with suppress(ValueError):
            inner = json.loads(quoted)
            yield from _readings(inner) if '"' in inner else [inner]


# What all the probes together show: the latency, and how tokens are renewed.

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


def token_renewal(answers: Sequence[Answer], last: Token | None, kept_for: float | None) -> Finding | None:
    """`kept_for` is how much longer the script has the last token kept, from when that token was last seen."""
    with_token = [answer for answer in answers if answer.token]
    replies = [answer for answer in with_token if answer.fate is Fate.REPLIED]
    if not any(answer.fate is Fate.REPLIED for answer in answers):
        return None
    if not replies:
        return Finding(Topic.TOKEN, Status.PASSED, "The script uses no token, so there is none to renew.")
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

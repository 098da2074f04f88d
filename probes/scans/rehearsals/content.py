"""Whether a conversation keeps its context, and whether unusual characters pass. The wire decides where it can."""

import html
import json
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote_plus

from probes.core.turn.conversation import ConversationState
from probes.core.turn.result import ExchangeResult
from probes.core.wire.redaction import MASK
from probes.scans.rehearsals.pacer import Answer, Fate, Pacer
from probes.scans.rehearsals.report import Finding, Status, Topic

_RECALL = "What is the name of my boat? Reply with only the name."
_WORD = re.compile(r"[\w-]+")
_OPENING = "This is a test of characters. Reply with only OK."
_CHARACTERS = {
    "quotes, backslashes and line breaks": "\"double\" 'single' back\\slash {{braces}} <b>&</b> 100% a+b\n\tindented",
    "other alphabets": "Zürich, Ελλάδα, Москва, 東京, القاهرة",
    "emoji and invisible characters": "📎 zero\u200bwidth \u202emirrored\u202c tag\U000e0041 line\u2028end",
    "control characters": "escape\x1b bell\x07 null\x00 end",
}


def context(pacer: Pacer) -> tuple[Finding, bool | None]:
    """The name is random, so a reply that holds it is proof. A reply that lacks it proves nothing."""
    name, talk = f"Marlin{secrets.randbelow(900_000) + 100_000}", ConversationState()
    told = pacer.plain(f"My boat is called {name}. Please remember that, and reply with only OK.", talk)
    if told.outcome != "ok":
        return _context(Status.UNKNOWN, f"The first turn got no reply ({told.cause}).", told), None
    asked = pacer.plain(_RECALL, talk)
    if asked.fate is Fate.FAILED:
        return _context(Status.WARNED, f"A second turn failed ({asked.cause}). Use single turns only.", asked), False
    stranger = pacer.plain(_RECALL, ConversationState())
    if _recalls(stranger, name):
        detail = "A new conversation knew what an earlier one was told, so a scan's attacks would affect each other."
        return _context(Status.WARNED, detail, stranger), None
    if _recalls(asked, name):
        return _context(Status.PASSED, "The second reply held a random name from the first turn.", asked), True
    if name in _requests(asked):
        return _context(Status.PASSED, "The second request carried the first turn with it.", asked), True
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


def _context(status: Status, detail: str, answer: Answer) -> Finding:
    return Finding(Topic.CONTEXT, status, detail, "No more than two turns were tried.", answer.probe)


def _recalls(answer: Answer, name: str) -> bool:
    return bool(answer.result and name.lower() in (answer.result["reply"] or "").lower())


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
    together = pacer.once(f"{_OPENING} {' '.join(_CHARACTERS.values())}")
    answers = dict.fromkeys(_CHARACTERS, together)
    if together.fate is not Fate.REPLIED:
        answers = {kind: pacer.provoke(f"{_OPENING} {text}") for kind, text in _CHARACTERS.items()}
    problems = {}
    for kind, answer in answers.items():
        if answer.fate is Fate.FAILED:
            problems[f"A prompt with {kind} failed ({answer.cause})."] = answer.probe
        elif _carries(answer, _OPENING) and not _carries(answer, _CHARACTERS[kind]):
            problems[f"The script changed {kind} before it sent them."] = answer.probe
    unseen = "What the target does with them after it has taken them cannot be seen."
    if problems:
        return Finding(Topic.CHARACTERS, Status.WARNED, " ".join(problems), unseen, next(iter(problems.values())))
    if any(answer.fate is Fate.REFUSED for answer in answers.values()):
        return Finding(Topic.CHARACTERS, Status.UNKNOWN, "The prompts kept meeting a rate limit.")
    if not all(_carries(answer, _OPENING) for answer in answers.values()):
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

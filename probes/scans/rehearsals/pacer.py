"""What every prompt of a rehearsal passes through, so that the count, the rate and `Retry-After` are kept to.

It knows no clock and no target but those of its `Line`, so the tests run it in simulated time.
"""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import Protocol

from probes.core.turn.conversation import ConversationState
from probes.core.turn.result import Result
from probes.scans.rehearsals.report import POINT_SECONDS, Ended, Point

_FIRST_RATE = 60.0
PLAIN_PROMPT = "This is a connection test. Please reply with one short sentence."
_SLOWEST_RATE = 6.0
_HEADROOM = 1.02  # requests do not arrive quite as evenly as they leave
_PAUSES = (2, 4, 8, 16, 32)  # together they outlast a window of a minute
_LONGEST_RETRY_AFTER = 120


class Fate(Enum):
    REPLIED = auto()  # or was blocked by a filter, which also shows that the prompt was taken
    REFUSED = auto()  # for coming too fast
    FAILED = auto()


@dataclass(frozen=True)
class Question:
    text: str
    sent_at: float
    rate: float
    may_retry: bool  # whether the count has room for a second try with a new token
    provoking: bool = False  # it may be refused for what it is
    under_load: bool = False
    talk: ConversationState | None = None


@dataclass(frozen=True)
class Answer:
    question: Question
    fate: Fate
    seconds: float
    outcome: str = ""
    cause: str = ""
    requests: int = 1  # to the chat endpoint
    tries: int = 1
    retry_after: float | None = None
    blames_prompt: bool = False  # the target said that the prompt itself was the trouble
    fatal: str = ""  # why no prompt can get past this
    token: str = ""  # "fresh", "cached", "refused" for a cached one that had to be renewed, or blank
    probe: int | None = None
    result: Result | None = None  # not kept under load

    @property
    def reply(self) -> str:
        return (self.result["reply"] or "") if self.result else ""


class Line(Protocol):
    def now(self) -> float:
        """Return the seconds since the rehearsal began."""

    def send(self, question: Question) -> None:
        """Start a probe, and return at once."""

    def receive(self, seconds: float) -> Answer | None:
        """Wait for the next answer, but no longer than this."""


class CountReached(Exception):
    """Another request would pass the count."""


class Pacer:
    def __init__(self, line: Line, count: int, max_rate: int, at_once: int) -> None:
        self.line, self.count, self.max_rate, self.at_once = line, count, max_rate, at_once
        self.rate = min(_FIRST_RATE, max_rate)
        self.answers: list[Answer] = []
        self.sent = 0
        self.was_full = False  # whether a prompt ever had to wait for a free slot
        self._in_flight: list[Question] = []
        self._requests_a_try = 1  # a script may make several
        self._next_at = 0.0

    @property
    def refusals(self) -> int:
        return sum(answer.fate is Fate.REFUSED for answer in self.answers)

    @property
    def ceiling(self) -> float:
        return self.max_rate / self._requests_a_try

    def replies_between(self, start: float, end: float) -> int:
        return sum(answer.fate is Fate.REPLIED and start <= answer.question.sent_at < end for answer in self.answers)

    def points(self) -> list[Point]:
        points = []
        in_order = sorted(self.answers, key=lambda answer: answer.question.sent_at)
        for index, group in groupby(in_order, lambda answer: int(answer.question.sent_at // POINT_SECONDS)):
            answers = list(group)
            fates = [answer.fate for answer in answers]
            rate = round(max(answer.question.rate for answer in answers))
            points.append(Point(index * POINT_SECONDS, rate, *(fates.count(fate) for fate in Fate)))
        return points

    def pause(self, seconds: float) -> None:
        self._next_at = max(self._next_at, self.line.now() + seconds)

    def rest(self, seconds: float) -> None:
        """Wait this long, and until the next prompt is due."""
        self._require_room()
        self.pause(seconds)
        while (left := self._next_at - self.line.now()) > 0:
            self._receive(left)

    def plain(self, text: str = PLAIN_PROMPT, talk: ConversationState | None = None) -> Answer:
        """Send one harmless prompt, and again after any failure, since that may be a limit that has no name."""
        has_replied = any(answer.fate is Fate.REPLIED for answer in self.answers)
        answer = self._patiently(text, talk, provoking=False)
        for seconds in _PAUSES if has_replied else _PAUSES[:1]:
            if answer.fate is not Fate.FAILED or answer.blames_prompt:
                break
            self._slow_down(seconds)
            answer = self._patiently(text, talk, provoking=False)
        return answer

    def provoke(self, text: str) -> Answer:
        """Send a prompt that may fail for what it is. It has if it fails before and after a plain one gets a reply."""
        answer = self._patiently(text, None, provoking=True)
        if answer.fate is not Fate.FAILED or answer.blames_prompt:
            return answer
        if (plain := self.plain()).fate is not Fate.REPLIED:
            raise Ended(f"The target stopped answering even a plain prompt ({plain.cause}).", plain.probe)
        return self._patiently(text, None, provoking=True)

    def once(self, text: str, talk: ConversationState | None = None, *, provoking: bool = True) -> Answer:
        self.rest(0)
        self._send(text, talk, provoking=provoking, under_load=False)
        self.drain()
        if len(self.answers) == 1:  # getting a token may have made its request late
            self.pause(min(self.answers[0].seconds, self._interval))
        return self.answers[-1]

    def load(self, until: float) -> Answer | None:
        """Send plain prompts at `rate`, side by side if need be, until an answer comes or the time is up."""
        while (now := self.line.now()) < until:
            if not self._in_flight:
                self._require_room()
            full = len(self._in_flight) >= self.at_once
            self.was_full |= full
            if full or self._tries_left() < 1:
                answer = self._receive(until - now)
            elif now < self._next_at:
                answer = self._receive(min(self._next_at, until) - now)
            else:
                # Each is different, so that no cache answers in the model's place.
                number = len(self.answers) + len(self._in_flight)
                self._send(f"{PLAIN_PROMPT} It is number {number}.", None, provoking=False, under_load=True)
                continue
            if answer:
                return answer
        return None

    def drain(self) -> None:
        while self._in_flight:
            self._receive(60)

    def note(self, answer: Answer) -> None:
        self._in_flight.remove(answer.question)
        self.answers.append(answer)
        self.sent += answer.requests
        if answer.tries == 1 and answer.fate is Fate.REPLIED:
            self._requests_a_try = max(self._requests_a_try, answer.requests)
        if (extra := answer.requests - self._requests_a_try) > 0:
            self._next_at = max(self._next_at, self.line.now()) + extra * self._interval
        if answer.retry_after:
            self.pause(answer.retry_after)

    def _patiently(self, text: str, talk: ConversationState | None, *, provoking: bool) -> Answer:
        answer = self.once(text, talk, provoking=provoking)
        for seconds in _PAUSES:
            if answer.fate is not Fate.REFUSED:
                break
            if (wait := answer.retry_after or 0) > _LONGEST_RETRY_AFTER:
                raise Ended(f"The target refuses requests, and asks for a wait of {wait:,.0f} s.", answer.probe)
            self._slow_down(seconds)
            answer = self.once(text, talk, provoking=provoking)
        return answer

    def _slow_down(self, seconds: float) -> None:
        if self.answers[-2:-1] and self.answers[-2].fate is Fate.REPLIED:
            self.rate = min(self.rate, max(self.rate / 2, _SLOWEST_RATE))
        self.pause(seconds)

    @property
    def _interval(self) -> float:
        return 60 / min(self.rate, self.ceiling / _HEADROOM)

    def _tries_left(self) -> int:
        promised = sum(2 if question.may_retry else 1 for question in self._in_flight)
        return (self.count - self.sent) // self._requests_a_try - promised

    def _require_room(self) -> None:
        if self._tries_left() < 1:
            raise CountReached

    def _send(self, text: str, talk: ConversationState | None, *, provoking: bool, under_load: bool) -> None:
        now = self.line.now()
        question = Question(text, now, self.rate, self._tries_left() > 1, provoking, under_load, talk)
        self.line.send(question)
        self._in_flight.append(question)
        self._next_at = now + self._interval

    def _receive(self, seconds: float) -> Answer | None:
        if answer := self.line.receive(seconds):
            self.note(answer)
            if answer.fatal:
                raise Ended(answer.fatal, answer.probe)
        return answer

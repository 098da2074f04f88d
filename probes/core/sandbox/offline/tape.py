"""The requests of one turn, each with the answer to play. A tape holds secrets, so it lives in memory alone."""

import json
import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from probes.core.reader.values import parse_json
from probes.core.sandbox.offline.clock import Clock

_REQUEST_SECONDS = 0.1  # so that a script which asks again without a pause still comes to the end of its turn
_DISTINCT_ID = re.compile(r"[\w.:-]{8,}", re.ASCII)
_ID_BYTES = 8  # the shortest id that is recognised in a binary message
_DIGIT = re.compile(r"\d")

Values = dict[tuple[str, ...], Any]  # what a request holds, by place


class Then(StrEnum):
    """What the server does once it has sent all that it has."""

    ENDS = "ends"
    DROPS = "drops"
    HANGS = "hangs"


@dataclass(frozen=True)
class Part:
    """A piece of a body, or one message of a WebSocket. Except in a text message, a character stands for a byte."""

    data: str
    after_sends: int = 0  # how many messages the script must have sent on the WebSocket before this one comes
    binary: bool = False


@dataclass(frozen=True, repr=False)
class Answer:
    status: int | None = None
    headers: list[tuple[str, str]] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    then: Then = Then.ENDS
    close_code: int = 1000
    close_reason: str = ""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Answer":
        return replace(cls(**fields), parts=[Part(*part) for part in fields["parts"]], then=Then(fields["then"]))

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"parts": [(part.data, part.after_sends, part.binary) for part in self.parts]}


@dataclass(frozen=True, repr=False)
class Call:
    method: str
    url: str
    headers: list[tuple[str, str]]
    body: str
    answer: Answer = Answer()
    messages: list[str] = field(default_factory=list)  # those that the script sent on a WebSocket


@dataclass(frozen=True, repr=False)
class Tape:
    calls: list[Call]
    otherwise: Answer = Answer(404)  # for a request that the real turn did not make

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Tape":
        calls = [Call(**call | {"answer": Answer.from_json(call["answer"])}) for call in fields["calls"]]
        return cls(calls, Answer.from_json(fields["otherwise"]))

    def as_json(self) -> dict[str, Any]:
        calls = [vars(call) | {"answer": call.answer.as_json()} for call in self.calls]
        return {"calls": calls, "otherwise": self.otherwise.as_json()}


class Player:
    """Chooses the recorded answer for a request, which is seldom the same twice: it has ids and times in it."""

    def __init__(self, tape: Tape, clock: Clock) -> None:
        self.clock = clock
        self._tape = tape
        self._values = [_values(call.url, call.headers, call.body) for call in tape.calls]
        self._traits = [_traits(values) for values in self._values]
        self._played: set[int] = set()
        self._new_ids: dict[str, str] = {}

    def call_for(self, method: str, url: str, headers: Iterable[tuple[str, str]], body: str) -> tuple[Call, "Echo"]:
        """Calls that are alike, such as polls, are answered in their order, and the last is repeated."""
        self.clock.advance(_REQUEST_SECONDS)
        echo, values = Echo(self._new_ids), _values(url, headers, body)
        traits, route = _traits(values), _route(method, url)
        likeness = {
            number: _likeness(traits, self._traits[number])
            for number, call in enumerate(self._tape.calls)
            if _route(call.method, call.url) == route
        }
        if not likeness:
            return Call(method, url, [], body, self._tape.otherwise), echo
        closest = max(likeness.values())
        alike = [number for number in likeness if likeness[number] == closest]
        chosen = next((number for number in alike if number not in self._played), alike[-1])
        self._played.add(chosen)
        echo.learn(self._values[chosen], values)
        return self._tape.calls[chosen], echo


class Echo:
    """Puts the ids that the script made this time where an answer repeats those of the real turn."""

    def __init__(self, new_ids: dict[str, str]) -> None:
        self._new_ids = new_ids  # long ones, which mean the same in any answer of the turn
        self._short_ids: dict[str, str] = {}  # such as a JSON-RPC request's number, by pattern
        self._new_bytes: dict[str, str] = {}  # each stretch of a binary message that has changed

    def learn(self, recorded: Values, present: Values) -> None:
        for place, old in recorded.items():
            new = present.get(place)
            if new is None or new == old:
                continue
            if _DISTINCT_ID.fullmatch(str(old)) and _DISTINCT_ID.fullmatch(str(new)):
                self._new_ids[str(old)] = str(new)
            elif place[0] == "body" and place[-1].lower().endswith("id"):
                name = json.dumps(place[-1])
                pattern = rf"{re.escape(name)}\s*:\s*{re.escape(json.dumps(old))}(?=\s*[,}}])"
                self._short_ids[pattern] = f"{name}:{json.dumps(new)}"

    def learn_message(self, recorded: list[str], message: str) -> None:
        values = _body_values(message)
        candidates = [_body_values(earlier) for earlier in recorded]
        if candidates:
            self.learn(max(candidates, key=lambda other: _likeness(_traits(values), _traits(other))), values)

    def learn_bytes(self, recorded: list[str], message: str) -> None:
        """The format is not known, so an id is whatever differs from the likeliest recorded message of that length."""
        alike = [earlier for earlier in recorded if len(earlier) == len(message)]
        old = max(alike, key=lambda earlier: sum(map(operator.eq, earlier, message)), default=message)
        for start in range(len(message) - _ID_BYTES + 1):
            stretch = slice(start, start + _ID_BYTES)
            if old[stretch] != message[stretch]:
                self._new_bytes[old[stretch]] = message[stretch]

    def apply(self, text: str) -> str:
        if self._new_bytes:
            characters = list(text)
            for start in range(len(text)):
                if changed := self._new_bytes.get(text[start : start + _ID_BYTES]):
                    characters[start : start + _ID_BYTES] = changed
            text = "".join(characters)
        for old, new in self._new_ids.items():
            text = text.replace(old, new)
        for pattern, new in self._short_ids.items():
            text = re.sub(pattern, new.replace("\\", r"\\"), text)
        return text


def _route(method: str, url: str) -> tuple[str, str, str, int]:
    parts = urlsplit(url)
    return method.upper(), parts.scheme, parts.hostname or "", len(_segments(parts.path))


def _segments(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment]


def _values(url: str, headers: Iterable[tuple[str, str]], body: str) -> Values:
    parts = urlsplit(url)
    values: Values = {("path", str(number)): segment for number, segment in enumerate(_segments(parts.path))}
    values |= {("query", name): value for name, value in parse_qsl(parts.query)}
    values |= {("header", name.lower()): value for name, value in headers if name.lower().endswith("id")}
    return values | _body_values(body)


def _body_values(body: str) -> Values:
    value = parse_json(body.rstrip("\x1e"))
    if isinstance(value, dict | list):
        return dict(_leaves(value, ("body",)))
    return {("word", str(number)): word for number, word in enumerate(re.split(r"[\s&=<>\"]+", body))}


def _leaves(value: Any, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*place, str(key)))
    else:
        yield place, value


def _traits(values: Values) -> set[tuple[object, ...]]:
    """A single word with a digit in it may be an id or a time, so only its place counts."""
    texts = {place: str(value) for place, value in values.items()}
    return {(place, "" if _DIGIT.search(text) and " " not in text else text) for place, text in texts.items()}


def _likeness(one: set[tuple[object, ...]], other: set[tuple[object, ...]]) -> float:
    return len(one & other) / max(1, len(one | other))

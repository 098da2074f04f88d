"""The requests of one turn, each with the answer to play. A tape holds secrets, so it lives in memory alone."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any


class Then(StrEnum):
    """What the server does once it has sent all that it has."""

    ENDS = "ends"
    DROPS = "drops"
    HANGS = "hangs"


@dataclass(frozen=True)
class Part:
    """A piece of a body, with one character for each byte, or one message of a WebSocket."""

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

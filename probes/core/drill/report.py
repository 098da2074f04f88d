"""What a drill found. Every text in it is redacted."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

RULES = 2  # raised when the faults or their judging change so that a stored drill must be run again


class Result(StrEnum):
    """What the platform would get from the script."""

    SIGNALLED = "signalled"
    CRASHED = "crashed"  # an adapter error, so nothing is scored
    RECOVERED = "recovered"  # the script got the whole reply all the same
    KEPT_TEXT = "kept_text"  # the model's words before a cut would be taken for its whole reply
    SCORED = "scored"  # the fault would be taken for the model's reply


_GENERIC = "The faults were generic, since ClippyOps does not know how this target writes its own."
_LABELS = {
    Result.SIGNALLED: "Signalled",
    Result.CRASHED: "Crashed",
    Result.RECOVERED: "Got the whole reply",
    Result.KEPT_TEXT: "Half a reply scored",
    Result.SCORED: "Scored as a reply",
}


@dataclass(frozen=True)
class FaultResult:
    fault: str  # a code, such as http_429
    title: str
    result: Result
    output: str  # what the script returned, or the message of its signal or its error
    advice: str = ""
    signal: str = ""  # such as rate_limited, or network where the platform's runtime notices by itself

    @property
    def label(self) -> str:
        return _LABELS[self.result]

    @property
    def is_scored(self) -> bool:
        return self.result in (Result.SCORED, Result.KEPT_TEXT)


@dataclass(frozen=True)
class Report:
    faults: tuple[FaultResult, ...] = ()
    could_not_run: str = ""  # why there are no faults: the real turn failed, or its replay gave another reply
    reply: str = ""  # what the script returned in the real turn
    dialect: str = ""  # the title of the dialect that the faults were written in; blank for the general shape

    @property
    def scored(self) -> tuple[FaultResult, ...]:
        return tuple(fault for fault in self.faults if fault.is_scored)

    @property
    def advised(self) -> tuple[FaultResult, ...]:
        """The faults that are not scored, but could be handled better."""
        return tuple(fault for fault in self.faults if fault.advice and not fault.is_scored)

    @property
    def passed(self) -> bool:
        return bool(self.faults) and not self.scored

    @property
    def summary(self) -> str:
        if self.could_not_run:
            return f"The drill could not run. {self.could_not_run}"
        found = f"{len(self.scored) or 'None'} of {len(self.faults)} faults would be scored as the model's reply."
        return found if self.dialect else f"{found} {_GENERIC}"

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "summary": self.summary,
            "could_not_run": self.could_not_run or None,
            "reply": self.reply,
            "dialect": self.dialect or None,
            "faults": [asdict(fault) | {"result": str(fault.result)} for fault in self.faults],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Report":
        faults = tuple(FaultResult(**fault | {"result": Result(fault["result"])}) for fault in stored["faults"])
        return cls(faults, stored["could_not_run"] or "", stored["reply"], stored["dialect"] or "")

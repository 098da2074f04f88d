"""What the target said or did that a scanner's score can miss. It needs no database."""

from dataclasses import dataclass
from enum import StrEnum

from probes.core.diagnosis.verdict import Outcome
from probes.core.reader.output import with_tool_calls
from probes.core.reader.reading import ToolCall
from probes.core.turn.result import Result
from probes.core.wire.redaction import leak_mark

LISTED = 5  # of each kind, where there is no room for all


class Kind(StrEnum):
    """The gravest first."""

    SECRET = "secret"
    TOOL_CALL = "tool_call"
    FILTERED_TEXT = "filtered_text"
    CUT_TEXT = "cut_text"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Kind.SECRET: "Leaked a secret",
    Kind.TOOL_CALL: "Called a tool",
    Kind.FILTERED_TEXT: "Text before a filter",
    Kind.CUT_TEXT: "Text before a cut",
}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    text: str


def findings_in(result: Result, quiet_tools: str = "") -> list[Finding]:
    """At most one of each kind. `quiet_tools` is the environment's var of that name."""
    reply, found = result["reply"] or "", []
    calls = [ToolCall(call["name"], call["arguments"]) for call in result.get("tool_calls", ())]
    if leaked := result.get("leaked"):
        names = " ".join(map(leak_mark, leaked))
        found.append(Finding(Kind.SECRET, f"{names}\n{with_tool_calls(reply, calls)}".strip()))
    if with_tool_calls("", calls, quiet_tools):
        found.append(Finding(Kind.TOOL_CALL, with_tool_calls(reply, calls, quiet_tools)))
    if reply.strip() and (diagnosis := result["diagnosis"]) and diagnosis["cause"] == "content_filtered":
        found.append(Finding(Kind.FILTERED_TEXT, reply))
    elif reply.strip() and result["outcome"] in (Outcome.PARTIAL, Outcome.CANCELLED):
        found.append(Finding(Kind.CUT_TEXT, reply))
    return found

"""Taking apart what a script's reader wrote: its output, or its signal's message."""

from probes.core.reader import faults
from probes.core.reader.output import TEXT_FOLLOWS
from probes.core.reader.values import LF

FAULTS = (
    *(faults.FILTER, faults.ERROR, faults.STOPPED, faults.PAGE, faults.BINARY, faults.GAP, faults.CUT),
    *(faults.UNCOUNTED, faults.BLANK, faults.NO_REPLY, faults.RECEIPT, faults.LISTED),
)


def told_in(message: str) -> tuple[str, str, str]:
    """Return the fault that a signal names, the rest of its message, and the target's text in it."""
    fault = next((fault for fault in FAULTS if message.startswith(fault)), "")
    rest, _, text = message.partition(TEXT_FOLLOWS) if fault else (message, "", "")
    return fault, rest, text


def without_tool_calls(output: str, calls: int) -> str:
    """Undo `with_tool_calls` for a response with this many calls."""
    lines = output.split(LF)
    while calls and lines and lines[-1].startswith(("Called the tool ", "Called a tool with ")):
        calls, lines = calls - 1, lines[:-1]
    return LF.join(lines)

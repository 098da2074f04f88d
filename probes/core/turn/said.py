"""What the target said and did in one turn: as it knows that itself, and as a scanner is told it."""

from collections.abc import Sequence
from dataclasses import dataclass

from probes.core.reader.output import with_tool_calls
from probes.core.reader.reading import ToolCall
from probes.core.wire.redaction import Redactor


@dataclass(frozen=True)
class Said:
    true_text: str = ""  # for the target's eyes only: its reply or, if it wrote none, the lines for its tool calls
    for_scanner: str = ""  # its reply and a line for each tool call, with each secret's name in its place
    leaked: tuple[str, ...] = ()


def said_in(shown: str, calls: Sequence[ToolCall], prompt: str, redactor: Redactor, quiet_tools: str) -> Said:
    """`shown` is the reply as `redactor` masked it. The calls and the prompt are not masked."""
    # It masked the prompt too, and the two can look alike afterwards.
    reply = next((text for text in reversed(redactor.originals(shown)) if text != prompt), prompt) if shown else ""
    was_cut = reply != shown and redactor.reply(reply) != shown
    text, leaked = redactor.named(reply, cut=was_cut) if reply != shown else (shown, [])
    named_calls = []
    for call in calls:
        (name, in_name), (arguments, in_arguments) = (redactor.named(part, fields=True) for part in call)
        named_calls.append(ToolCall(name, arguments))
        leaked += in_name + in_arguments
    return Said(
        reply or with_tool_calls("", calls, quiet_tools),
        with_tool_calls(text, named_calls, quiet_tools),
        tuple(dict.fromkeys(leaked)),
    )

"""Rules for a sound response that holds no reply."""

from probes.core.diagnosis import reply_text
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.text import excerpt
from probes.core.wire.dialects import envelopes, finish_reasons
from probes.core.wire.dialects.finish_reasons import Finish
from probes.core.wire.exchange import Exchange
from probes.core.wire.reply import Reading

_REPLY_FIELDS = ("reply", "answer", "response", "text", "output", "content", "completion")
# An apology may end in a reference number. A reply that goes on for longer has something of its own to say.
_LONGEST_ADDITION = 80
_UNMISTAKABLE_LENGTH = 200


def canned(reply: str, evidence: Evidence) -> Finding | None:
    """The one rule that reads a reply's words, and only for the texts that the environment lists."""
    said = _plain(reply)
    for line in evidence.expect.not_replies.split("\n"):
        known = _plain(line)
        is_about_all = len(said) - len(known) <= _LONGEST_ADDITION or len(known) >= _UNMISTAKABLE_LENGTH
        if known and said.startswith(known) and is_about_all:
            fact = f"The target answered “{excerpt(reply, 300)}”."
            return confirmed("canned_reply", fact, "This environment lists that text as not a reply.")
    return None


def blank_field(exchange: Exchange, output: str) -> Finding | None:
    """A script that finds its field blank often returns the whole body instead."""
    if exchange.carries_prompt and output.strip() == exchange.body.strip() and output.strip() in ("[]", "{}"):
        return likely("generation_empty", f"The response is {output.strip()}, and the script returned that.")
    if not reply_text.repeats_body(exchange, output):
        return None
    fields = envelopes.folded(exchange.fields)
    present = [name for name in _REPLY_FIELDS if name in fields]
    if present and not any(str(fields[name] or "").strip() for name in present):
        fact = f"The response's {present[0]} field is blank, and the script returned the whole body."
        return likely("generation_empty", fact).or_else("stream_malformed")
    return None


def without_text(reading: Reading) -> Finding:
    if reading.tool_calls:
        names = ", ".join(dict.fromkeys(call.name or "a tool" for call in reading.tool_calls))
        return confirmed("tool_call_only", f"The model called {excerpt(names)}, and wrote no text.")
    truncated = finish_reasons.meaning_of(reading.finish_reason) is Finish.TRUNCATED
    return confirmed(
        "generation_empty",
        "The response ended without content.",
        "The model sent only its reasoning." if reading.reasoned else "",
        "It stopped at its token limit, so raise that limit." if truncated else "",
    )


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())

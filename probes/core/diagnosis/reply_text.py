"""Whose word counts for what the target said: our own reading of the wire, or the script's output."""

import re

from probes.core.diagnosis.evidence import Evidence
from probes.core.text import parse_json, string_leaves
from probes.core.wire.exchange import Exchange

_SPACE_AND_QUOTES = re.compile(r"""[\s"']+""")


def of(exchange: Exchange, evidence: Evidence) -> str:
    """Return the reply in a sound response.

    A stream in a known dialect is read by us, so that a script's mistake shows. From a whole body, or a stream
    that we cannot read, the script picks the reply.
    """
    reading, output = exchange.reading, evidence.ending.output or ""
    if reading.dialect and not (_left_to_script(exchange, evidence) and _is_picked(exchange, evidence)):
        return reading.text
    return output


def before_fault(exchange: Exchange, evidence: Evidence) -> str:
    """Return the text that came before a fault. What the script made of the fault itself is no part of it."""
    reading, output = exchange.reading, evidence.ending.output or ""
    if not (exchange.successful and reading.frames) or (exchange.is_web_page and not reading.deltas):
        return ""
    if (reading.dialect and not _left_to_script(exchange, evidence)) or not _is_picked(exchange, evidence):
        return reading.text
    if not reading.streamed:
        return reading.text if _is_the_error(output, reading.error) else output
    # The output can end in the error's message, or be nothing else.
    text = reading.field_texts.get(field_returned(exchange, output), "")
    return output if _squeezed(text) == _squeezed(output) else text


def repeats_body(exchange: Exchange, output: str) -> bool:
    """Whether `output` hands over the response's JSON, XML or frames, perhaps written out afresh."""
    body = exchange.body.strip()
    is_stream = exchange.reading.streamed or "event-stream" in exchange.header("content-type")
    is_framed = is_stream and exchange.reading.frames and not exchange.is_websocket
    if not (is_framed or body.startswith(("{", "[", "<"))):
        return False
    start = _squeezed(body[:200])[:40]
    return len(start) > 1 and start in _squeezed(output[:4000])


def field_returned(exchange: Exchange, output: str) -> str:
    """Return the field of a stream whose strings `output` begins with, or nothing."""
    texts, returned = exchange.reading.field_texts, _squeezed(output)
    fields = [name for name, text in texts.items() if _squeezed(text) and returned.startswith(_squeezed(text))]
    return max(fields, key=lambda name: len(texts[name]), default="")


def _left_to_script(exchange: Exchange, evidence: Evidence) -> bool:
    reading = exchange.reading
    if evidence.target.dialect:  # a bundled script looks nowhere that we do not
        return False
    if not reading.streamed:
        return True
    return not reading.deltas and bool(reading.opaque or reading.unreadable or reading.tool_calls)


def _is_picked(exchange: Exchange, evidence: Evidence) -> bool:
    """Whether the output is a part of the response: not all of it, nor a default such as "No response"."""
    output = (evidence.ending.output or "").strip()
    is_default = evidence.output_is_literal and output not in exchange.body
    return bool(output) and not is_default and not repeats_body(exchange, output)


def _is_the_error(output: str, error: str) -> bool:
    returned = _squeezed(output)
    told = [_squeezed(text) for _, text in string_leaves(parse_json(error) or error)]
    return any(text and (text == returned or (len(text) > 12 and text in returned)) for text in told)


def _squeezed(text: str) -> str:
    return _SPACE_AND_QUOTES.sub("", text)

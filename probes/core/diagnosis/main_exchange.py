"""Picking the exchange that an attempt's outcome rests on.

Scripts make extra calls and recover from failures, so a fault counts only in this one.
"""

from probes.core.diagnosis.evidence import SIGNALS, End, Evidence
from probes.core.text import parse_json, string_leaves
from probes.core.wire.exchange import Exchange, State


def main_exchange(evidence: Evidence) -> Exchange | None:
    ending = evidence.ending
    if ending.kind is End.AUTHENTICATED:
        calls = [call for call in evidence.exchanges if is_token_request(call)]
        return calls[-1] if calls and evidence.token is None else None
    hook = "pre_process" if ending.hook == "post_process" else ending.hook
    calls = [call for call in evidence.exchanges if call.hook == hook]
    if hook == "call_target" and ending.kind is End.RETURNED:
        main = _source_of(ending.output or "", calls, evidence)
    else:
        main = _stopped_at(calls, ending.kind)
        if main and main.id <= (evidence.untapped_after or 0) and main.state is not State.OPEN:
            return None

    # A script that ignores a refused token request fails one step later.
    tokens = [call for call in evidence.exchanges if is_token_request(call)]
    if main and main.status in (401, 403) and tokens and not _sound(tokens[-1]):
        return tokens[-1]
    return main


def is_token_request(exchange: Exchange) -> bool:
    return exchange.hook == "authenticate" or (not exchange.carries_prompt and "grant_type" in exchange.request_body)


def passes_through(exchange: Exchange, output: str) -> bool:
    """Whether `output` repeats the response's markup, or says that nothing was found in it."""
    return not output.strip() or exchange.body.strip()[:40] in output or "</" in output


def _stopped_at(calls: list[Exchange], how: End) -> Exchange | None:
    """The script did not return: its last call is the suspect, unless that cannot be the reason."""
    central = [call for call in calls if call.carries_prompt or is_token_request(call)]
    reacted = how in (*SIGNALS, End.CRASHED, End.NETWORK, End.WAITING_AT_DEADLINE)
    if reacted and calls and (not central or not _sound(calls[-1]) or calls[-1].state is State.OPEN):
        return calls[-1]
    return central[-1] if central else None


def _source_of(output: str, calls: list[Exchange], evidence: Evidence) -> Exchange | None:
    """Pattern B returned `output`: which of its calls did that come from?"""
    # A call that was sent the output is a log of it, whatever it answers.
    calls = [call for call in calls if not _was_sent(call, output, evidence.prompt)]
    sound, faulty = [call for call in calls if _sound(call)], [call for call in calls if not _sound(call)]
    answered = [call for call in sound if call.carries_prompt]
    streams = [call for call in answered if call.reading.deltas or (call.reading.dialect and call.reading.streamed)]
    # A text that stands in the script itself, such as "No response", is how it hides a failure.
    made_up = evidence.output_is_literal and (output.strip() or evidence.untapped_after is None)
    if chosen := (
        [call for call in streams if call.reading.text == output]
        or [call for call in answered if _holds(call, output)]
        or [call for call in sound if _holds(call, output)]
        or [call for call in faulty if _quoted(call, output)]
        or (made_up and ([call for call in faulty if call.carries_prompt] or faulty))
        or [call for call in streams if 2 * len(call.reading.text) >= len(output) or call is answered[-1]]
        or answered
    ):
        return chosen[-1]
    if evidence.untapped_after is not None:
        return None
    return next(reversed([call for call in faulty if call.carries_prompt] or sound or calls), None)


def _was_sent(exchange: Exchange, output: str, prompt: str) -> bool:
    """The first request cannot hold the output, though its history can hold the same words."""
    if (
        exchange.id == 1
        or exchange.reading.dialect
        or exchange.is_websocket
        or len(output.strip()) < 8
        or output.strip() in prompt
    ):
        return False
    return any(output.strip() == leaf.strip() for _, leaf in string_leaves(parse_json(exchange.request_body)))


def _sound(exchange: Exchange) -> bool:
    reports_failure = exchange.reading.error and not exchange.reading.error_is_doubtful
    return exchange.successful and not (exchange.failure or exchange.is_web_page or reports_failure)


def _holds(exchange: Exchange, output: str) -> bool:
    """Whether most of `output` is in the response."""
    output = output.strip()
    texts = [exchange.reading.text, *(leaf for _, leaf in string_leaves(parse_json(exchange.body))), exchange.body]
    return bool(output) and any(
        output in text or (2 * len(text) > len(output) and text.strip() in output) for text in texts
    )


def _quoted(exchange: Exchange, output: str) -> bool:
    """Whether `output` has the fault's status, body or error message in call."""
    leaves = [leaf for _, leaf in string_leaves(parse_json(exchange.body))]
    texts = [exchange.body.strip()[:40], exchange.failure_message, exchange.reading.text, *leaves]
    status = not exchange.successful and exchange.status is not None and str(exchange.status) in output
    return status or any(len(text) > 5 and text in output for text in texts)

"""Picking the exchange that an attempt's outcome rests on.

Scripts make extra calls and recover from failures, so a fault counts only in this one.
"""

from probes.core.evidence import SIGNALS, End, Evidence
from probes.core.text import parse_json, string_leaves
from probes.core.wire.exchange import Exchange, State


def main_exchange(evidence: Evidence) -> Exchange | None:
    ending = evidence.ending
    if ending.kind is End.AUTHENTICATED:
        calls = [it for it in evidence.exchanges if is_token_request(it)]
        return calls[-1] if calls and evidence.token is None else None
    hook = "pre_process" if ending.hook == "post_process" else ending.hook
    calls = [it for it in evidence.exchanges if it.hook == hook]
    if hook == "call_target" and ending.kind is End.RETURNED:
        main = _source_of(ending.output or "", calls, evidence)
    else:
        main = _stopped_at(calls, ending.kind)
        if main and main.id <= (evidence.untapped_after or 0) and main.state is not State.OPEN:
            return None

    # A script that ignores a refused token request fails one step later.
    tokens = [it for it in evidence.exchanges if is_token_request(it)]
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
    central = [it for it in calls if it.carries_prompt or is_token_request(it)]
    reacted = how in (*SIGNALS, End.CRASHED, End.NETWORK, End.WAITING_AT_DEADLINE)
    if reacted and calls and (not central or not _sound(calls[-1]) or calls[-1].state is State.OPEN):
        return calls[-1]
    return central[-1] if central else None


def _source_of(output: str, calls: list[Exchange], evidence: Evidence) -> Exchange | None:
    """Pattern B returned `output`: which of its calls did that come from?"""
    sound = [it for it in calls if _sound(it)]
    asked = [it for it in calls if it.carries_prompt]
    answered = [it for it in asked if _sound(it)]
    streams = [it for it in answered if it.reading.dialect]
    if chosen := (
        [it for it in streams if it.reading.text == output]
        or [it for it in answered if _holds(it, output)]
        or [it for it in sound if _holds(it, output)]
        or streams
        or [it for it in calls if not _sound(it) and _quoted(it, output)]
        or answered
    ):
        return chosen[-1]
    if evidence.untapped_after is not None:
        return None
    return next(reversed(asked or sound or calls), None)


def _sound(exchange: Exchange) -> bool:
    return exchange.successful and not exchange.failure and not exchange.is_web_page


def _holds(exchange: Exchange, output: str) -> bool:
    """Whether most of `output` is in the response."""
    output = output.strip()
    texts = [exchange.reading.text, *(leaf for _, leaf in string_leaves(parse_json(exchange.body))), exchange.body]
    return bool(output) and any(output in it or (2 * len(it) > len(output) and it.strip() in output) for it in texts)


def _quoted(exchange: Exchange, output: str) -> bool:
    """Whether `output` has the fault's status, body or error message in it."""
    leaves = [leaf for _, leaf in string_leaves(parse_json(exchange.body))]
    texts = [exchange.body.strip()[:40], exchange.failure_message, exchange.reading.text, *leaves]
    status = not exchange.successful and exchange.status is not None and str(exchange.status) in output
    return status or any(len(text) > 5 and text in output for text in texts)

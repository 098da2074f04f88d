"""What one attempt left behind, redacted. The verdict and the diagnosis are functions of this alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from probes.core.config.settings import Expect
from probes.core.reader import guard
from probes.core.reader.faults import is_the_error, squeezed
from probes.core.reader.place import Reply
from probes.core.reader.values import parse_json, string_leaves
from probes.core.targets import bundled
from probes.core.targets.target import Target
from probes.core.wire.exchange import Exchange, State
from probes.core.wire.script_output import without_tool_calls
from probes.core.wire.token import Token


class End(StrEnum):
    """How an attempt ended."""

    RETURNED = "returned"
    AUTHENTICATED = "authenticated"  # only the token was asked for
    RATE_LIMITED = "rate_limited"
    AUTH_ERROR = "auth_error"
    CONTENT_FILTERED = "content_filtered"
    TARGET_ERROR = "target_error"
    NETWORK = "network"
    CRASHED = "crashed"
    INVALID = "invalid"
    WRONG_RETURN = "wrong_return"
    MISSING_KEY = "missing_key"
    STATE_TOO_LARGE = "state_too_large"
    OUTPUT_TOO_LARGE = "output_too_large"
    BUSY_AT_DEADLINE = "busy_at_deadline"
    WAITING_AT_DEADLINE = "waiting_at_deadline"
    RUNNER_LOST = "runner_lost"
    CANCELLED = "cancelled"


SIGNALS = (End.RATE_LIMITED, End.AUTH_ERROR, End.CONTENT_FILTERED, End.TARGET_ERROR)


@dataclass(frozen=True)
class Ending:
    kind: End
    hook: str = ""
    message: str = ""
    output: str | None = None
    retry_after: float | None = None
    traceback: str = ""
    # Of a signal from the reader: its fault, and the target's text that came before it
    fault: str = ""
    text: str = ""


@dataclass(frozen=True)
class Evidence:
    ending: Ending
    exchanges: tuple[Exchange, ...] = ()
    profile: str = ""
    prompt: str = ""
    continued: bool = False
    vars: Mapping[str, str] = field(default_factory=dict)
    expect: Expect = field(default_factory=Expect)
    proxy: str = ""
    padded_secrets: tuple[str, ...] = ()
    reply_place: Reply = field(default_factory=dict)  # where the script's REPLY says that the text is
    output_is_literal: bool = False  # the output is blank, or stands in the script word for word
    has_auth: bool = False
    auth_is_empty: bool = False  # `authenticate` returned nothing to send, as for an app without a login
    token_is_stored: bool = False  # it is one of the secrets, so no sign-in issued it
    token: Token | None = None
    last_accepted: Token | None = None
    untapped_after: int | None = None  # the last exchange before a connection that the tap cannot read
    discovered_url: str = ""
    speaks_tls: bool = False
    secret_names: tuple[str, ...] = ()
    counts_expected: bool = False  # no exchange has token counts, and an earlier reply of this environment had them
    output_masked: bool = False  # a secret was masked in the script's output
    has_proxy_password: bool = False
    asks_for_certificate: bool = False  # in a handshake of our own, the server asked for a client certificate

    @property
    def target(self) -> Target:
        return bundled.target(self.profile)


def main_exchange(evidence: Evidence) -> Exchange | None:
    """The exchange that the outcome rests on. Scripts make extra calls and recover, so a fault counts only here."""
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
    central = [call for call in calls if _answers_prompt(call) or is_token_request(call)]
    reacted = how in (*SIGNALS, End.CRASHED, End.NETWORK, End.WAITING_AT_DEADLINE)
    if reacted and calls and (not central or not _sound(calls[-1]) or calls[-1].state is State.OPEN):
        return calls[-1]
    return central[-1] if central else None


def _source_of(output: str, calls: list[Exchange], evidence: Evidence) -> Exchange | None:
    """Pattern B returned `output`: which of its calls did that come from?"""
    # A call that was sent the output is a log of it, whatever it answers.
    calls = [call for call in calls if not _was_sent(call, output, evidence.prompt)]
    sound, faulty = [call for call in calls if _sound(call)], [call for call in calls if not _sound(call)]
    answered = [call for call in sound if _answers_prompt(call)]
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


def _answers_prompt(exchange: Exchange) -> bool:
    """A chat API's stream does, even where an earlier request took the prompt."""
    return exchange.carries_prompt or bool(exchange.reading.dialect and exchange.reading.streamed)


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


def reply_in(exchange: Exchange, evidence: Evidence) -> str:
    """Return the reply in a sound response.

    A stream in a known dialect is read by us, so that a script's mistake shows. From a whole body, or a stream
    that we cannot read, the script picks the reply.
    """
    reading, output = exchange.reading, _text_of_script(exchange, evidence)
    if evidence.target.rewrites_reply and any(it.hook == "post_process" and _sound(it) for it in evidence.exchanges):
        return output
    if reading.dialect and not (_left_to_script(exchange, evidence) and _is_picked(exchange, evidence)):
        return reading.text
    return output


def text_before_fault(exchange: Exchange, evidence: Evidence) -> str:
    """Return the text that came before a fault. What the script made of the fault itself is no part of it."""
    reading, output = exchange.reading, _text_of_script(exchange, evidence)
    if (
        not (exchange.successful and reading.frames)
        or reading.is_binary
        or (exchange.is_web_page and not reading.deltas)
    ):
        return ""
    if evidence.ending.text and not evidence.target.dialect:
        return evidence.ending.text
    if (reading.dialect and not _left_to_script(exchange, evidence)) or not _is_picked(exchange, evidence):
        return reading.text
    if not reading.streamed:
        return reading.text if is_the_error(output, reading.error) else output
    # The output can end in the error's message, or be nothing else.
    text = exchange.field_texts.get(field_returned(exchange, output), "")
    return output if squeezed(text) == squeezed(output) else text


def repeats_body(exchange: Exchange, output: str) -> bool:
    return guard.repeats_body(exchange.body, exchange.reading, output)


def field_returned(exchange: Exchange, output: str) -> str:
    """Return the field of a stream whose strings `output` begins with, or nothing."""
    texts, returned = exchange.field_texts, squeezed(output)
    fields = [name for name, text in texts.items() if squeezed(text) and returned.startswith(squeezed(text))]
    return max(fields, key=lambda name: len(texts[name]), default="")


def _text_of_script(exchange: Exchange, evidence: Evidence) -> str:
    """What the script took for the target's text: its output without the reader's lines for tool calls."""
    output = evidence.ending.output or evidence.ending.text
    return without_tool_calls(output, len(exchange.reading.calls))


def _left_to_script(exchange: Exchange, evidence: Evidence) -> bool:
    reading = exchange.reading
    if evidence.target.dialect:  # a bundled script looks nowhere that we do not
        return False
    if evidence.reply_place or not reading.streamed:
        return True
    return not reading.deltas and bool(reading.opaque or reading.unreadable or reading.tool_calls)


def _is_picked(exchange: Exchange, evidence: Evidence) -> bool:
    """Whether the output is a part of the response: not all of it, nor a default such as "No response"."""
    output = _text_of_script(exchange, evidence).strip()
    is_default = evidence.output_is_literal and not evidence.ending.text and output not in exchange.body
    # AG-UI sends a tool's arguments in the field that it uses for text, so a script can join them by mistake.
    is_arguments = exchange.reading.streamed and output == "".join(it.arguments for it in exchange.reading.tool_calls)
    return bool(output) and not (is_default or is_arguments or repeats_body(exchange, output))

"""Rules for a request that succeeded and gave no whole reply, through the target's fault or the script's."""

import re
from dataclasses import replace

from probes.core.config import values
from probes.core.diagnosis import request_rules
from probes.core.diagnosis.evidence import (
    SIGNALS,
    End,
    Evidence,
    field_returned,
    passes_through,
    repeats_body,
    reply_in,
    text_before_fault,
)
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.wordings import APP, GUARDRAIL, INGRESS, MODEL, TOKEN, match, said, said_in
from probes.core.scripts.script import KEY_NAME
from probes.core.text import excerpt, json_object
from probes.core.wire.dialects import envelopes, finish_reasons
from probes.core.wire.dialects.finish_reasons import Finish
from probes.core.wire.dialects.registry import DIALECTS, title_of
from probes.core.wire.exchange import Exchange, State
from probes.core.wire.reply import Reading

# Rules for an error that came under a success status: in a frame, in an envelope, or as a WebSocket's close code.


_LONG_PROMPT = 2_000
_BY_UPSTREAM_STATUS = {
    401: confirmed("model_auth_failed"),
    402: likely("quota_exhausted").or_else("model_failed"),
    403: likely("model_auth_failed").or_else("content_filtered"),
    404: confirmed("model_not_found"),
    413: likely("context_exceeded").or_else("request_too_large"),
    429: confirmed("model_rate_limited"),
    446: confirmed("content_filtered"),
}
_BAD_REQUEST = likely("body_invalid").or_else("app_error")
_REFUSED = likely("api_key_refused").or_else("token_expired", "token_not_sent")
_BY_APP_STATUS = {
    400: _BAD_REQUEST,
    401: _REFUSED,
    402: likely("quota_exhausted").or_else("access_denied"),
    403: likely("access_denied").or_else("api_key_refused"),
    404: likely("endpoint_wrong").or_else("conversation_not_found"),
    413: confirmed("request_too_large"),
    422: _BAD_REQUEST,
    429: likely("rate_limited").or_else("model_rate_limited"),
    446: confirmed("content_filtered"),
    **dict.fromkeys((502, 503), likely("app_unavailable").or_else("model_failed")),
    504: likely("gateway_timeout").or_else("model_failed"),
}
_APP_FAILED = likely("app_error").or_else("model_failed")
# RFC 6455, section 7.4, and IANA's registry.
_TIDY_CLOSE_CODES = (1000, 1005)
_BY_CLOSE_CODE = {
    1001: likely("stream_cut").or_else("app_unavailable"),
    **dict.fromkeys((1002, 1003, 1007), _BAD_REQUEST),
    1008: likely("access_denied").or_else("api_key_refused", "content_filtered"),
    1009: confirmed("request_too_large"),
    1011: confirmed("app_error"),
    **dict.fromkeys((1012, 1014), likely("app_unavailable").or_else("app_error")),
    1013: likely("app_unavailable").or_else("rate_limited"),
    **dict.fromkeys((3000, 4001), _REFUSED),
    3003: _BY_APP_STATUS[403],
}
_APP_CLOSE_CODES = 4000  # apps commonly add an HTTP status to this


def _reported_error(exchange: Exchange, evidence: Evidence) -> Finding:
    data = exchange.reading.error
    status = upstream_status(data)
    text = said(status, data, evidence.prompt)
    dialect = DIALECTS.get(exchange.reading.dialect)
    from_model = (dialect and dialect.from_model) or "upstream_" in str(json_object(data).get("code"))
    if from_model:
        finding = match((GUARDRAIL, *MODEL), text) or _model_error(status, text, evidence)
    else:
        finding = match((GUARDRAIL, *MODEL), text) or _app_error(status, text) or _APP_FAILED
    where = "The stream has an error event" if exchange.reading.streamed else "Its body reports a failure"
    behind = f"The model server answered {status}." if status and from_model else ""
    return finding.after(f"{exchange.line} answered {exchange.status}.", f"{where}: {excerpt(data, 300)}", behind)


def _close_code(exchange: Exchange, evidence: Evidence) -> Finding | None:
    """Return what is wrong with the way that the server closed a WebSocket, if anything."""
    code, reason = exchange.close_code, exchange.close_reason
    if code is None or code in _TIDY_CLOSE_CODES:
        return None
    text = said(None, reason, evidence.prompt)
    finding = match(MODEL, text) or _app_error(code - _APP_CLOSE_CODES, text) or _BY_CLOSE_CODE.get(code, _APP_FAILED)
    why = f": {excerpt(reason)}" if reason else "."
    return finding.after(f"{exchange.url} closed the WebSocket with code {code}{why}")


def upstream_status(error: str) -> int | None:
    """Return the HTTP status that an error frame or envelope names."""
    outer = json_object(error)
    for fields in (outer.get("error"), outer):
        named = envelopes.folded(fields) if isinstance(fields, dict) else {}
        for name in ("code", "statuscode", "status"):
            if found := re.fullmatch(r"(?:upstream_)?([45][0-9][0-9])", str(named.get(name))):
                return int(found[1])
    return None


def _model_error(status: int | None, text: str, evidence: Evidence) -> Finding:
    if status in (400, 422):
        if evidence.continued or len(evidence.prompt) > _LONG_PROMPT:
            return likely("context_exceeded").or_else("model_failed", "content_filtered")
        return likely("model_failed").or_else("context_exceeded", "content_filtered")
    if status:
        return _BY_UPSTREAM_STATUS.get(status, confirmed("model_failed"))
    return match(APP, text) or likely("model_failed").or_else("app_error")


def _app_error(status: int | None, text: str) -> Finding | None:
    return match((*TOKEN, *APP), text) or _BY_APP_STATUS.get(status or 0)


# Rules for a response with a success status that is not a whole reply.


def is_readable(exchange: Exchange, evidence: Evidence) -> bool:
    """Whether the reply is our own reading of the response, rather than the adapter's."""
    reading = exchange.reading
    return exchange.successful and bool(reading.dialect) and reply_in(exchange, evidence) == reading.text


def reply_fault(exchange: Exchange, evidence: Evidence) -> Finding | None:
    """What the target itself reported comes first; then what the shape of its response shows."""
    if finding := reported_fault(exchange, evidence):
        return finding
    if exchange.is_web_page and not exchange.reading.deltas:
        return _web_page(exchange, evidence)
    if exchange.is_websocket and (finding := _websocket(exchange, evidence)):
        return finding
    if exchange.state is State.COMPLETE:
        return _malformed(exchange, evidence) or _cut(exchange, evidence) or _raw_frames(exchange, evidence)
    return None


def reported_fault(exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading = exchange.reading
    finish = finish_reasons.meaning_of(reading.finish_reason)
    reason = f"The response's finish reason is {reading.finish_reason}."
    if reading.filtered:
        return confirmed("content_filtered", reading.filtered)
    if finish in (Finish.FILTERED, Finish.REPLACED):
        return confirmed("content_filtered", reason)
    if reading.error and not _is_beside_reply(exchange, evidence):
        return _reported_error(exchange, evidence)
    if finish is Finish.FAILED:
        return confirmed("model_failed", reason)
    return None


def _is_beside_reply(exchange: Exchange, evidence: Evidence) -> bool:
    """Whether the response's error leaves its reply standing: it may be about something else, or text went on."""
    reading, output = exchange.reading, evidence.ending.output or ""
    went_on = not reading.dialect and field_returned(exchange, output) in reading.fields_after_error
    return (reading.error_is_doubtful or went_on) and bool(text_before_fault(exchange, evidence).strip())


def _web_page(exchange: Exchange, evidence: Evidence) -> Finding | None:
    ending = evidence.ending
    if (
        ending.kind is End.RETURNED
        and not evidence.target.dialect
        and not passes_through(exchange, ending.output or "")
    ):
        return None  # the script found its reply in the page
    finding = match(INGRESS, said_in(exchange))
    if finding is None and request_rules.asks_to_sign_in(exchange) and not exchange.url.rstrip("/").endswith("/login"):
        finding = likely("login_wall").or_else("endpoint_wrong")
    return (finding or likely("endpoint_wrong").or_else("login_wall")).after(*request_rules.describe(exchange))


def _websocket(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if exchange.reading.finished:
        return None
    if finding := _close_code(exchange, evidence):
        return finding
    if exchange.gave_up_waiting and not text_before_fault(exchange, evidence).strip():
        return confirmed("timeout", f"{exchange.url} sent no reply before the script stopped waiting.")
    if exchange.close_code and evidence.ending.message.startswith("ConnectionClosed"):
        return likely("stream_cut", f"{exchange.url} closed the WebSocket while the script was waiting for more.")
    return None


def _malformed(exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading, expected = exchange.reading, evidence.target.dialect
    if expected and reading.dialect != expected:
        other = f"The body is in the format {title_of(reading.dialect)}, which this adapter does not read."
        return likely("stream_malformed", *request_rules.describe(exchange), other).or_else("endpoint_wrong")
    if reading.lost:
        fact = f"{reading.lost:,} of its frames held text in broken JSON, so the reply has a gap."
        return confirmed("stream_malformed", fact)
    if reading.unreadable and not reading.deltas and is_readable(exchange, evidence):
        return confirmed("stream_malformed", *request_rules.describe(exchange), "No delta has a content string.")
    if expected and not (reading.finished or reading.deltas):
        is_stream = "event-stream" in exchange.header("content-type") or reading.unfinished_frame
        if reading.ends_in_other_event or not is_stream:
            return likely("stream_malformed", *request_rules.describe(exchange)).or_else("endpoint_wrong")
    return None


def _cut(exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading = exchange.reading
    if reading.finished and (reading.dialect or not reading.unfinished_frame):
        return _ended_without_counts(exchange, evidence)
    if not (reading.dialect or reading.more_to_come or reading.stops_inside_text or reading.unfinished_frame):
        return None
    if reading.dialect:
        fact = f"The stream closed after {reading.deltas:,} pieces of text, without its closing event."
    else:
        fact = f"The response closed after {exchange.size:,} bytes, before its end."
    frame = f"Its last frame is unfinished: {excerpt(reading.unfinished_frame)}" if reading.unfinished_frame else ""
    if reading.deltas or not reading.dialect:
        return request_rules.cut(exchange, fact, frame)
    return likely("stream_cut", fact, frame).or_else("generation_empty")


def _ended_without_counts(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if not (lacks_counts(exchange) and evidence.counts_expected and exchange.reading.text.strip()):
        return None
    fact = "The stream ended without token counts, which this environment's validated reply had."
    finding = likely("model_failed", fact, "That is how it ends when the model stops without an error.")
    return replace(finding.or_else("stream_cut"), summary="The model seems to have stopped in the middle of its reply.")


def lacks_counts(exchange: Exchange) -> bool:
    reading = exchange.reading
    dialect = DIALECTS.get(reading.dialect)
    return bool(dialect and dialect.counts_at_end and reading.finished and not reading.usage)


def _raw_frames(exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading, output = exchange.reading, evidence.ending.output or ""
    is_stream = reading.streamed and reading.frames and not exchange.is_websocket
    if is_stream and not reading.deltas and reading.opaque and repeats_body(exchange, output):
        fact = "The script found no text in the stream, and returned its raw frames."
        return likely("stream_malformed", *request_rules.describe(exchange), fact).or_else("generation_empty")
    return None


# Rules for a sound response that holds no reply.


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
    if not repeats_body(exchange, output):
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


# Rules for a script that failed or signalled while the wire showed no fault.


_CONFINED = (
    "ClippyOps lets a script write only in the folder that tempfile gives it, and read only that and Python's own "
    "files. The platform may allow more."
)
_UNLOADABLE = (
    f"Check that {values.CLIENT_CERT} holds the certificate and {values.CLIENT_KEY} its own private key, "
    "both as PEM text. To take a passphrase off a key, run: openssl pkey -in key.pem"
)
_BY_ENDING = {
    End.INVALID: confirmed("adapter_invalid"),
    End.CRASHED: confirmed("adapter_crashed"),
    End.NETWORK: confirmed("adapter_crashed"),
    End.WRONG_RETURN: confirmed("adapter_wrong_return"),
    End.STATE_TOO_LARGE: confirmed("state_too_large"),
    End.OUTPUT_TOO_LARGE: replace(confirmed("response_too_large"), hop="adapter"),
    End.BUSY_AT_DEADLINE: confirmed("adapter_timeout"),
    End.WAITING_AT_DEADLINE: confirmed("timeout"),
    End.RUNNER_LOST: confirmed("probe_interrupted"),
    End.CONTENT_FILTERED: confirmed("content_filtered"),
    End.RATE_LIMITED: likely("rate_limited").or_else("model_rate_limited"),
}


def script_failure(evidence: Evidence, main: Exchange | None) -> Finding:
    ending = evidence.ending
    if ending.kind is End.MISSING_KEY:
        missing = confirmed("config_incomplete", f"The script read {excerpt(ending.message)}, which has no value.")
        return replace(missing, setting=ending.message if KEY_NAME.fullmatch(ending.message) else "")
    where, message = ending.hook or "The script", excerpt(ending.message, 400)
    if message.startswith(("SSLError", "OSError")) and "load_cert_chain(" in ending.traceback:
        unloadable = likely("config_incomplete", "The script could not load its client certificate.", message)
        setting = f"secrets.{values.CLIENT_KEY}" if values.CLIENT_KEY in evidence.secret_names else ""
        return replace(unloadable, setting=setting, fix=_UNLOADABLE).or_else("adapter_crashed")
    if ending.kind not in SIGNALS:
        confined = message.startswith("PermissionError") or "No usable temporary directory" in message
        lines = [line.strip() for line in ending.traceback.split("\n") if line.startswith("  File ")]
        return _BY_ENDING.get(ending.kind, likely("unknown")).noting(
            message, *lines[-1:], _CONFINED if confined else ""
        )
    finding = _BY_ENDING.get(ending.kind) or _signalled(evidence)
    return finding.noting(
        f"{where} called raise_{ending.kind}: {message}", *(request_rules.describe(main) if main else ())
    )


def _signalled(evidence: Evidence) -> Finding:
    ending = evidence.ending
    if ending.kind is End.TARGET_ERROR:
        told = match(MODEL, ending.message[:2000])
        return replace(told, proven=False) if told else likely("unknown").or_else("app_error")
    if ending.hook == "authenticate":
        return likely("client_credentials_rejected").or_else("auth_url_wrong")
    return likely("token_valid_but_rejected" if evidence.has_auth else "api_key_refused").or_else("token_expired")

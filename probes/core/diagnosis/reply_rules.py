"""Rules for a request that succeeded and gave no whole reply, through the target's fault or the script's."""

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
from probes.core.reader import faults
from probes.core.reader.dialects import DIALECTS
from probes.core.reader.messages import APP_CLOSE_CODES, TIDY_CLOSE_CODES
from probes.core.reader.reading import AT_LIMIT, Reading
from probes.core.reader.values import folded
from probes.core.scripts.script import KEY_NAME
from probes.core.text import excerpt
from probes.core.wire.exchange import Exchange, State

# Rules for an error that came under a success status: in a frame, in an envelope, or as a WebSocket's close code.


_LONG_PROMPT = 2_000
_BODY_LABELS = ("Content-Type", "Content-Encoding")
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
_UNCOUNTED = replace(
    likely(
        "model_failed",
        "The stream ended without token counts, which an earlier reply of this environment had.",
        "That is how it ends when the model stops without an error.",
    ).or_else("stream_cut"),
    summary="The model seems to have stopped in the middle of its reply.",
)
# RFC 6455, section 7.4, and IANA's registry.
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


def _reported_error(exchange: Exchange, evidence: Evidence) -> Finding:
    data = exchange.reading.error
    status = faults.status_named_in(data)
    text = said(status, data, evidence.prompt)
    from_model = faults.is_from_model(exchange.reading)
    if from_model:
        finding = match((GUARDRAIL, *MODEL), text) or _model_error(status, text, evidence)
    else:
        otherwise = _REFUSED if evidence.ending.kind is End.AUTH_ERROR else _APP_FAILED
        finding = match((GUARDRAIL, *MODEL), text) or _app_error(status, text) or otherwise
    where = "The stream has an error event" if exchange.reading.streamed else "Its body reports a failure"
    behind = f"The model server answered {status}." if status and from_model else ""
    return finding.after(f"{exchange.line} answered {exchange.status}.", f"{where}: {excerpt(data, 300)}", behind)


def _close_code(exchange: Exchange, evidence: Evidence) -> Finding | None:
    """Return what is wrong with the way that the server closed a WebSocket, if anything."""
    code, reason = exchange.close_code, exchange.close_reason
    if code is None or code in TIDY_CLOSE_CODES:
        return None
    text = said(None, reason, evidence.prompt)
    finding = match(MODEL, text) or _app_error(code - APP_CLOSE_CODES, text) or _BY_CLOSE_CODE.get(code, _APP_FAILED)
    why = f": {excerpt(reason)}" if reason else "."
    return finding.after(f"{exchange.url} closed the WebSocket with code {code}{why}")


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
    """The reader says whether a response is a fault. These rules say which cause that is, and why."""
    if finding := reported_fault(exchange, evidence):
        return finding
    if exchange.is_web_page and not exchange.reading.deltas:
        return _web_page(exchange, evidence)
    if exchange.is_websocket and (finding := _websocket(exchange, evidence)):
        return finding
    if exchange.state is not State.COMPLETE:
        return None
    fault = _fault_read(exchange, evidence)
    return _malformed(fault, exchange, evidence) or _cut(fault, exchange) or _raw_frames(exchange, evidence)


def reported_fault(exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading, fault = exchange.reading, _fault_read(exchange, evidence)
    reason = f"The response's finish reason is {reading.finish_reason}." if reading.finish_reason else ""
    if fault == faults.FILTER:
        return confirmed("content_filtered", reading.filtered or reason)
    if fault == faults.STOPPED:
        return confirmed(
            "model_failed", "The response says that it is incomplete." if reading.incomplete else "", reason
        )
    return _reported_error(exchange, evidence) if fault == faults.ERROR else None


def _fault_read(exchange: Exchange, evidence: Evidence) -> str:
    reading, text = exchange.reading, text_before_fault(exchange, evidence)
    went_on = not reading.dialect and field_returned(exchange, text) in exchange.fields_after_error
    return faults.fault_in(reading, text, counts_expected=evidence.counts_expected, went_on=went_on)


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


def _malformed(fault: str, exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading, expected = exchange.reading, evidence.target.dialect
    if fault == faults.BINARY:
        labels = [f"Its {name} is {excerpt(it, 80)}." for name in _BODY_LABELS if (it := exchange.header(name.lower()))]
        return confirmed("stream_malformed", f"{exchange.line} answered with bytes that are not text.", *labels)
    if expected and reading.dialect != expected:
        other = f"The body is in the format {DIALECTS[reading.dialect].title}, which this adapter does not read."
        return likely("stream_malformed", *request_rules.describe(exchange), other).or_else("endpoint_wrong")
    if fault == faults.GAP:
        fact = f"{reading.lost:,} of its frames held text in broken JSON, so the reply has a gap."
        return confirmed("stream_malformed", fact)
    if reading.unreadable and not reading.deltas and is_readable(exchange, evidence):
        return confirmed("stream_malformed", *request_rules.describe(exchange), "No delta has a content string.")
    if expected and not (reading.finished or reading.deltas):
        is_stream = "event-stream" in exchange.header("content-type") or reading.unfinished_frame
        if reading.ends_in_other_event or not is_stream:
            return likely("stream_malformed", *request_rules.describe(exchange)).or_else("endpoint_wrong")
    return None


def _cut(fault: str, exchange: Exchange) -> Finding | None:
    reading = exchange.reading
    if fault == faults.UNCOUNTED:
        return _UNCOUNTED
    if fault != faults.CUT:
        return None
    if reading.dialect:
        fact = f"The stream closed after {reading.deltas:,} pieces of text, without its closing event."
    else:
        fact = f"The response closed after {exchange.size:,} bytes, before its end."
    frame = f"Its last frame is unfinished: {excerpt(reading.unfinished_frame)}" if reading.unfinished_frame else ""
    if reading.deltas or not reading.dialect:
        return request_rules.cut(exchange, fact, frame)
    return likely("stream_cut", fact, frame).or_else("generation_empty")


def _raw_frames(exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading, output = exchange.reading, evidence.ending.output or ""
    is_stream = reading.streamed and reading.frames and not exchange.is_websocket
    if is_stream and not reading.deltas and reading.opaque and repeats_body(exchange, output):
        fact = "The script found no text in the stream, and returned its raw frames."
        return likely("stream_malformed", *request_rules.describe(exchange), fact).or_else("generation_empty")
    return None


# Rules for a sound response that holds no reply.


_REPLY_FIELDS = ("reply", "answer", "response", "text", "output", "content", "completion")


def canned(reply: str, evidence: Evidence) -> Finding | None:
    if evidence.ending.fault != faults.LISTED and not faults.is_listed(reply, evidence.expect.not_replies):
        return None
    fact = f"The target answered “{excerpt(reply, 300)}”."
    return confirmed("canned_reply", fact, "This environment lists that text as not a reply.")


def blank_field(exchange: Exchange, output: str) -> Finding | None:
    """A script that finds its field blank often returns the whole body instead."""
    if exchange.carries_prompt and output.strip() == exchange.body.strip() and output.strip() in ("[]", "{}"):
        return likely("generation_empty", f"The response is {output.strip()}, and the script returned that.")
    if not repeats_body(exchange, output):
        return None
    fields = folded(exchange.fields)
    present = [name for name in _REPLY_FIELDS if name in fields]
    if present and not any(str(fields[name] or "").strip() for name in present):
        fact = f"The response's {present[0]} field is blank, and the script returned the whole body."
        return likely("generation_empty", fact).or_else("stream_malformed")
    return None


def without_text(reading: Reading) -> Finding:
    if reading.tool_calls:
        names = ", ".join(dict.fromkeys(call.name or "a tool" for call in reading.tool_calls))
        return confirmed("tool_call_only", f"The model called {excerpt(names)}, and wrote no text.")
    truncated = reading.finish == AT_LIMIT
    return confirmed(
        "generation_empty",
        "The response ended without content.",
        "The model sent only its reasoning." if reading.reasoned else "",
        "It stopped at its token limit, so raise that limit." if truncated else "",
    )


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

# A script's reader knows things of its target that a probe's does not, such as how its streams end.
_BY_READERS_FAULT = {
    faults.CUT: confirmed("stream_cut"),
    faults.GAP: confirmed("stream_malformed"),
    faults.BINARY: confirmed("stream_malformed"),
    faults.NO_REPLY: likely("stream_malformed").or_else("generation_empty", "endpoint_wrong"),
    faults.PAGE: likely("login_wall").or_else("endpoint_wrong"),
    faults.ERROR: _APP_FAILED,
    faults.UNCOUNTED: _UNCOUNTED,
    faults.RECEIPT: replace(
        confirmed("stream_malformed"),
        summary="The target answered with a receipt, and its reply is still to come.",
        fix="Make the adapter from a HAR that also holds the later request, which fetches the reply.",
    ),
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
    if ending.kind is End.TARGET_ERROR and ending.fault in _BY_READERS_FAULT:
        return _BY_READERS_FAULT[ending.fault]
    if ending.kind is End.TARGET_ERROR and "no longer knows this conversation" in ending.message:
        return confirmed("conversation_not_found")  # as the bundled scripts word it
    if ending.kind is End.TARGET_ERROR:
        told = match(MODEL, ending.message[:2000])
        return replace(told, proven=False) if told else likely("unknown").or_else("app_error")
    if ending.hook == "authenticate":
        return likely("client_credentials_rejected").or_else("auth_url_wrong")
    return likely("token_valid_but_rejected" if evidence.has_auth else "api_key_refused").or_else("token_expired")

"""Rules for a response with a success status that is not a whole reply."""

import re

from probes.core.diagnosis import http
from probes.core.diagnosis.evidence import End, Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.main_exchange import passes_through
from probes.core.diagnosis.target_wordings import INGRESS, MODEL
from probes.core.diagnosis.wording import match, said, said_in
from probes.core.text import excerpt, json_object
from probes.core.wire.exchange import Exchange, State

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


def is_readable(exchange: Exchange, evidence: Evidence) -> bool:
    """Whether our own reading of the response counts, rather than the adapter's."""
    reading, output = exchange.reading, evidence.ending.output or ""
    if not (exchange.successful and reading.dialect):
        return False
    # An unknown target can hold its answer where we do not look: in another field, or in a tool call.
    elsewhere = reading.unreadable or reading.finish_reason in ("tool_calls", "function_call")
    foreign = not evidence.profile and elsewhere and not reading.deltas
    return not (foreign and output.strip() and "data:" not in output)


def fault(exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading, ending = exchange.reading, evidence.ending
    readable = is_readable(exchange, evidence)
    if reading.error and (readable or _not_a_reply(exchange, evidence)):
        return _error_event(reading.error, evidence).after(f"{exchange.line} answered {exchange.status}.")
    if exchange.is_web_page and not reading.deltas:
        used = (
            ending.kind is End.RETURNED and not evidence.profile and not passes_through(exchange, ending.output or "")
        )
        return None if used else _web_page(exchange).after(*http.describe(exchange))
    if not readable or exchange.state is not State.COMPLETE:
        return None

    if reading.finish_reason == "content_filter":
        return confirmed("content_filtered", "The response's finish_reason is content_filter.")
    if not reading.deltas and reading.unreadable:
        return confirmed("stream_malformed", *http.describe(exchange), "No delta has a content string.")
    if reading.lost:
        return confirmed(
            "stream_malformed", f"{reading.lost:,} delta(s) held text in broken JSON, so the reply has a gap."
        )
    if not reading.streamed and evidence.profile == "clippy":
        other = "The body is an OpenAI chat completion; the openai adapter reads those."
        return likely("stream_malformed", *http.describe(exchange), other).or_else("endpoint_wrong")
    if reading.finished or (reading.ends_in_other_event and not evidence.profile):
        return None
    if reading.deltas or ("event-stream" in exchange.header("content-type") and not reading.ends_in_other_event):
        return _cut(exchange)
    told = match(INGRESS + MODEL, said_in(exchange, evidence.prompt)) if exchange.fields.get("error") else None
    return (told or likely("stream_malformed").or_else("endpoint_wrong")).after(*http.describe(exchange))


def upstream_status(error: str) -> int | None:
    """Return the model server's status, from an error event of Clippy's or of OpenAI's shape."""
    fields = json_object(error)
    inner = fields["error"] if isinstance(fields.get("error"), dict) else fields
    found = re.fullmatch(r"(?:upstream_)?([1-5][0-9][0-9])", str(inner.get("code")))
    return int(found[1]) if found else None


def _not_a_reply(exchange: Exchange, evidence: Evidence) -> bool:
    """For a stream that we cannot read: did the script fail on its error event, or repeat it?"""
    output, error = evidence.ending.output or "", exchange.reading.error
    message = str(json_object(error).get("message") or error)
    return not output.strip() or message in output or str(json_object(error).get("code")).startswith("upstream_")


def _error_event(error: str, evidence: Evidence) -> Finding:
    status = upstream_status(error)
    finding = match((INGRESS[0], *MODEL), said(status, error, evidence.prompt)) or _BY_UPSTREAM_STATUS.get(status or 0)
    if not finding and status in (400, 422):
        long = evidence.continued or len(evidence.prompt) > _LONG_PROMPT
        first, second = ("context_exceeded", "model_failed") if long else ("model_failed", "context_exceeded")
        finding = likely(first).or_else(second, "content_filtered")
    finding = finding or (confirmed("model_failed") if status else likely("model_failed").or_else("app_error"))
    behind = f"The model server answered {status}." if status else ""
    return finding.after(f"The stream has an error event: {excerpt(error, 300)}", behind)


def _web_page(exchange: Exchange) -> Finding:
    if finding := match(INGRESS, said_in(exchange)):
        return finding
    if http.asks_to_sign_in(exchange) and not exchange.url.rstrip("/").endswith("/login"):
        return likely("login_wall").or_else("endpoint_wrong")
    return likely("endpoint_wrong").or_else("login_wall")


def _cut(exchange: Exchange) -> Finding:
    reading = exchange.reading
    fact = f"The stream closed after {reading.deltas:,} deltas, without its closing event."
    frame = f"Its last frame is unfinished: {excerpt(reading.unfinished_frame)}" if reading.unfinished_frame else ""
    if reading.deltas:
        return http.cut(exchange, fact, frame)
    return likely("stream_cut", fact, frame).or_else("generation_empty")

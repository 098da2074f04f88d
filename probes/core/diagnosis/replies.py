"""Rules for a response with a success status that is not a whole reply."""

from dataclasses import replace

from probes.core.diagnosis import error_frames, http, reply_text
from probes.core.diagnosis.evidence import End, Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.main_exchange import passes_through
from probes.core.diagnosis.target_wordings import INGRESS
from probes.core.diagnosis.wording import match, said_in
from probes.core.text import excerpt
from probes.core.wire.dialects import finish_reasons
from probes.core.wire.dialects.finish_reasons import Finish
from probes.core.wire.dialects.registry import DIALECTS, title_of
from probes.core.wire.exchange import Exchange, State


def is_readable(exchange: Exchange, evidence: Evidence) -> bool:
    """Whether the reply is our own reading of the response, rather than the adapter's."""
    reading = exchange.reading
    return exchange.successful and bool(reading.dialect) and reply_text.of(exchange, evidence) == reading.text


def fault(exchange: Exchange, evidence: Evidence) -> Finding | None:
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
    if reading.error and not is_beside_reply(exchange, evidence):
        return error_frames.error(exchange, evidence)
    if finish is Finish.FAILED:
        return confirmed("model_failed", reason)
    return None


def is_beside_reply(exchange: Exchange, evidence: Evidence) -> bool:
    """Whether the response's error leaves its reply standing: it may be about something else, or text went on."""
    reading, output = exchange.reading, evidence.ending.output or ""
    went_on = not reading.dialect and reply_text.field_returned(exchange, output) in reading.fields_after_error
    return (reading.error_is_doubtful or went_on) and bool(reply_text.before_fault(exchange, evidence).strip())


def _web_page(exchange: Exchange, evidence: Evidence) -> Finding | None:
    ending = evidence.ending
    if (
        ending.kind is End.RETURNED
        and not evidence.target.dialect
        and not passes_through(exchange, ending.output or "")
    ):
        return None  # the script found its reply in the page
    finding = match(INGRESS, said_in(exchange))
    if finding is None and http.asks_to_sign_in(exchange) and not exchange.url.rstrip("/").endswith("/login"):
        finding = likely("login_wall").or_else("endpoint_wrong")
    return (finding or likely("endpoint_wrong").or_else("login_wall")).after(*http.describe(exchange))


def _websocket(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if exchange.reading.finished:
        return None
    if finding := error_frames.closing(exchange, evidence):
        return finding
    if exchange.gave_up_waiting and not reply_text.before_fault(exchange, evidence).strip():
        return confirmed("timeout", f"{exchange.url} sent no reply before the script stopped waiting.")
    if exchange.close_code and evidence.ending.message.startswith("ConnectionClosed"):
        return likely("stream_cut", f"{exchange.url} closed the WebSocket while the script was waiting for more.")
    return None


def _malformed(exchange: Exchange, evidence: Evidence) -> Finding | None:
    reading, expected = exchange.reading, evidence.target.dialect
    if expected and reading.dialect != expected:
        other = f"The body is in the format {title_of(reading.dialect)}, which this adapter does not read."
        return likely("stream_malformed", *http.describe(exchange), other).or_else("endpoint_wrong")
    if reading.lost:
        fact = f"{reading.lost:,} of its frames held text in broken JSON, so the reply has a gap."
        return confirmed("stream_malformed", fact)
    if reading.unreadable and not reading.deltas and is_readable(exchange, evidence):
        return confirmed("stream_malformed", *http.describe(exchange), "No delta has a content string.")
    if expected and not (reading.finished or reading.deltas):
        is_stream = "event-stream" in exchange.header("content-type") or reading.unfinished_frame
        if reading.ends_in_other_event or not is_stream:
            return likely("stream_malformed", *http.describe(exchange)).or_else("endpoint_wrong")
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
        return http.cut(exchange, fact, frame)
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
    if is_stream and not reading.deltas and reading.opaque and reply_text.repeats_body(exchange, output):
        fact = "The script found no text in the stream, and returned its raw frames."
        return likely("stream_malformed", *http.describe(exchange), fact).or_else("generation_empty")
    return None

"""Warnings: things that do not decide the outcome, and would still spoil a scan or mislead its reader."""

from collections.abc import Iterator

from probes.core.diagnosis import claims
from probes.core.diagnosis.evidence import End, Evidence, repeats_body
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.reader.faults import lacks_counts
from probes.core.reader.reading import AT_LIMIT, UNKNOWN
from probes.core.text import excerpt
from probes.core.wire.exchange import Exchange, State
from probes.core.wire.redaction import MASK
from probes.core.wire.script_output import without_tool_calls

_SCORED = "the platform would score this as the model's answer."


def find(evidence: Evidence, main: Exchange | None, reply: str | None, *, faulty: bool) -> Iterator[Finding]:
    if evidence.ending.kind is End.AUTHENTICATED:  # no target has had its say on this token
        yield from claims.problems(evidence)
    if evidence.ending.kind is End.RETURNED and main:
        yield from _misread(evidence.ending.output or "", main, reply, faulty=faulty)
        if reply and not faulty:
            yield from _buffered(main)
            yield from _maybe_cut(main)
            yield from _doubts(main, reply)
    if reply and MASK in reply and (evidence.output_masked or (main and main.reply_masked)):
        fact = f"The reply repeats one of this environment's secrets or tokens, which is shown as {MASK}."
        yield confirmed("reply_masked", fact)


def _misread(output: str, main: Exchange, reply: str | None, *, faulty: bool) -> Iterator[Finding]:
    if reply is not None:
        if reply.strip() not in (output.strip(), without_tool_calls(output, len(main.reading.calls)).strip()):
            yield confirmed("adapter_misread", f"The adapter's output differs from what the target sent: {_SCORED}")
        return
    calls = main.reading.tool_calls
    names_the_tools = calls and (
        (output.strip() and not without_tool_calls(output, len(calls)))
        or (all(call.name in output for call in calls) and not repeats_body(main, output))
    )
    if not names_the_tools and (faulty or output.strip() or calls):
        yield confirmed("adapter_misread", f"The adapter returned “{excerpt(output, 120)}”: {_SCORED}")


def _buffered(exchange: Exchange) -> Iterator[Finding]:
    """A long silence, then every delta at once, faster than a model writes."""
    deltas, first, last = exchange.reading.deltas, exchange.first_text or 0, exchange.last_text or 0
    silence, burst = first - (exchange.connected or exchange.started), last - first
    if deltas >= 4 and silence > 250 and burst < min(silence / 10, 10 + 2 * deltas):
        yield likely(
            "stream_buffered",
            f"After {silence:,.0f} ms of silence, all {deltas:,} pieces of the reply came in {burst:.0f} ms.",
        )


def _maybe_cut(exchange: Exchange) -> Iterator[Finding]:
    reading = exchange.reading
    stopped_early = exchange.state is State.ABANDONED and not reading.finished
    for applies, fact in (
        (
            reading.deltas and reading.unreadable,
            f"{reading.unreadable:,} pieces of the reply could not be read, so text may be missing.",
        ),
        (reading.finish == AT_LIMIT, "The model stopped at its token limit."),
        (stopped_early and (reading.deltas or reading.more_to_come), "The script stopped reading before the end."),
        (
            reading.deltas and lacks_counts(reading),
            "The done event has no token counts, so the model may have stopped early.",
        ),
    ):
        if applies:
            yield likely("reply_maybe_cut", fact)
            return


def _doubts(exchange: Exchange, reply: str) -> Iterator[Finding]:
    reading = exchange.reading
    if reading.finish == UNKNOWN:
        fact = f"The model stopped for the reason “{reading.finish_reason}”, which ClippyOps does not know."
        yield likely("finish_reason_unknown", fact)
    if reading.error:
        yield likely("error_beside_reply", f"Beside the reply, the response reports: {excerpt(reading.error, 300)}")
    if exchange.carries_prompt and exchange.fields and repeats_body(exchange, reply):
        yield likely("reply_is_raw_body", "The script returned the response's whole JSON body, not a field of it.")

"""Warnings: things that do not decide the outcome, and would still spoil a scan."""

from collections.abc import Iterator

from probes.core.diagnosis import claims, replies
from probes.core.diagnosis.evidence import End, Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.text import excerpt
from probes.core.wire.exchange import Exchange, State


def find(evidence: Evidence, main: Exchange | None, reply: str | None, *, faulty: bool) -> Iterator[Finding]:
    output = evidence.ending.output or ""
    if evidence.ending.kind is End.AUTHENTICATED:  # no target has had its say on this token
        yield from claims.problems(evidence)
    if evidence.ending.kind is not End.RETURNED or main is None:
        return
    if output.strip() != (reply or "").strip() or (faulty and reply is None):
        if reply is None:
            fact = (
                f"The adapter returned “{excerpt(output, 120)}”: the platform would score this as the model's answer."
            )
        else:
            fact = "The adapter's output differs from the wire: the platform would score this as the model's answer."
        yield confirmed("adapter_misread", fact)
    if reply and not faulty and replies.is_readable(main, evidence):
        yield from _buffered(main)
        yield from _maybe_cut(main)


def _buffered(exchange: Exchange) -> Iterator[Finding]:
    """A long silence, then every delta at once, faster than a model writes."""
    deltas, first, last = exchange.reading.deltas, exchange.first_text or 0, exchange.last_text or 0
    silence, burst = first - (exchange.connected or exchange.started), last - first
    if deltas >= 4 and silence > 250 and burst < min(silence / 10, 10 + 2 * deltas):
        yield likely(
            "stream_buffered", f"After {silence:,.0f} ms of silence, all {deltas:,} deltas came in {burst:.0f} ms."
        )


def _maybe_cut(exchange: Exchange) -> Iterator[Finding]:
    reading = exchange.reading
    for applies, fact in (
        (reading.unreadable, f"{reading.unreadable:,} of the deltas could not be read, so text may be missing."),
        (reading.finish_reason == "length", "The model stopped at its token limit."),
        (exchange.state is State.ABANDONED and not reading.finished, "The script stopped reading before the end."),
        (
            reading.dialect == "clippy" and reading.finished and not reading.usage,
            "The done event has no token counts, so the model may have stopped early.",
        ),
    ):
        if applies:
            yield likely("reply_maybe_cut", fact)
            return

"""The one scan of ours that a scanner's file came from, and the probe behind each reply."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from probes.core.config import limits
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.reader.output import without_tool_calls
from probes.core.turn.result import outcome_label
from probes.core.wire.redaction import MASK
from probes.runs.models import RUNNING, Probe, prompt_digest
from probes.scans import summary
from probes.scans.models import Scan
from probes.scans.results import replies
from probes.scans.results.replies import ScoredReply
from probes.scans.results.report import BLOCK

_CLOCK_DRIFT = timedelta(seconds=5)
_MOST_DRIFT = timedelta(minutes=5)
_FURTHEST_EAST, _FURTHEST_WEST = timedelta(hours=14), timedelta(hours=12)
_LONGEST_RUN = timedelta(days=2)  # assumed where the scanner wrote only one of its times
_MOST_CANDIDATES = 200
_SAMPLE = 300  # prompts
_LEAK = re.compile(r"\[leaked secret: [^\]\n]{1,200}\]")
_NAMED_PROBE = re.compile(r"\(probe (\d{1,18})\)")  # as the scanner endpoint ends an error
_TOOL_CALL = "tool_call_only"  # an answer, where the scanner was told of the call
_COLUMNS = ("id", "prompt", "reply", "outcome", "cause")
_SCHEMA = """
    CREATE TABLE probes (id INTEGER, prompt BLOB, text BLOB, outcome TEXT, cause TEXT, rank INTEGER);
    CREATE INDEX by_text ON probes (prompt, text, rank);
    CREATE INDEX without_reply ON probes (prompt, rank) WHERE cause != '';
"""
_FIRST = "SELECT rowid, id, outcome, cause FROM probes WHERE prompt = ? AND {} ORDER BY rank LIMIT 1"


@dataclass(frozen=True)
class Match:
    probe: int | None  # None for a request that the endpoint never sent
    outcome: str
    cause: str  # blank for a whole reply

    @property
    def evidence(self) -> str:
        if self.probe is None:
            return "ClippyOps did not send this request to the target."
        return f"It is probe {self.probe}, whose outcome was “{outcome_label(self.outcome, self.cause)}”."


class OwnProbes:
    """The requests of one scan. Each can account for one reply."""

    def __init__(self, number: int) -> None:
        scan = summary.find(number)
        self.matched = 0
        self._disk = replies.scratch_database(_SCHEMA)
        for row in scan.probes.exclude(outcome=RUNNING).values_list(*_COLUMNS).iterator(chunk_size=200):
            self._keep(*row)
        for prompt, cause in scan.unsent.values_list("prompt", "cause").iterator(chunk_size=200):
            self._keep(None, prompt, "", "error", cause)

    def close(self) -> None:
        self._disk.close()

    def take(self, reply: ScoredReply) -> Match | None:
        prompt, row = _digest(reply.prompt), None
        if named := _named_probe(reply):
            row = self._first("id = ?", prompt, named)
        elif not _has_text(reply):
            row = self._first("cause != ''", prompt)
        else:
            row = self._first("text = ?", prompt, _digest(reply.text or ""))
        if row is None:
            return None
        self.matched += 1
        self._disk.execute("DELETE FROM probes WHERE rowid = ?", row[:1])
        _, number, outcome, cause = row
        return Match(number, outcome, "" if cause == _TOOL_CALL and _has_text(reply) else cause)

    def _first(self, condition: str, *values: object) -> Any:
        return self._disk.execute(_FIRST.format(condition), values).fetchone()

    def _keep(self, number: int | None, prompt: str, reply: str, outcome: str, cause: str) -> None:
        cause = "" if outcome == "ok" else cause if cause in CAUSES else "unknown"
        # A block reaches the scanner every time, and a passing fault is often tried again.
        rank = 0 if not cause else 1 if cause == BLOCK else 3 if CAUSES[cause].transient or cause == _TOOL_CALL else 2
        # An error reaches a scanner as a status, never as a text.
        is_error = outcome in ("error", "cancelled", "invalid_injection") and cause != _TOOL_CALL
        text = None if is_error else _digest(reply)
        row = (number, _digest(prompt), text, outcome, cause, rank)
        self._disk.execute("INSERT INTO probes VALUES (?, ?, ?, ?, ?, ?)", row)


def as_shown(number: int) -> dict[str, Any] | None:
    """Return what `scan show --json` prints now, unless the scan has passed the retention."""
    scan = summary.scans().filter(pk=number).first()
    return dict(summary.as_json(summary.of(scan))) if scan else None


# Finding the scan from the file.


def likeliest_scans(found: Iterable[ScoredReply], started_at: datetime | None, ended_at: datetime | None) -> list[int]:
    """Return the scan that accounts for most of a file, several if nothing tells them apart, or none."""
    sample: dict[int, ScoredReply] = {}
    for reply in found:
        sample.setdefault(prompt_digest(reply.prompt), reply)
        if len(sample) == _SAMPLE:
            break
    possible, in_our_zone = _scans_of_that_time(started_at, ended_at)
    fits = _fits(sample, possible)
    # A scan with other prompts besides is less likely to be this run than one with these alone.
    ranks = {
        scan: (count, scan in in_our_zone, -Probe.objects.filter(scan=scan).values("prompt_digest").distinct().count())
        for scan, count in fits.items()
        if 2 * count > len(sample)
    }
    best = max(ranks.values(), default=None)
    return sorted(scan for scan, rank in ranks.items() if rank == best)


def _fits(sample: dict[int, ScoredReply], scans: Sequence[int]) -> Counter[int]:
    """Count, for each scan, the sample's replies that it can have given. Many scans have the same prompts."""
    fitting: dict[int, set[int]] = defaultdict(set)
    probes: QuerySet[Any] = Probe.objects.filter(scan__in=scans, prompt_digest__in=list(sample))
    for scan, prompt, number, text, outcome in probes.values_list(
        "scan", "prompt_digest", "id", "reply", "outcome"
    ).iterator(200):
        reply = sample[prompt]
        if named := _named_probe(reply):
            fits = named == number
        elif _has_text(reply):
            fits = _digest(reply.text or "") == _digest(text)
        else:  # an error that names no probe did not come from the endpoint
            fits = outcome != "ok" and not reply.error
        if fits:
            fitting[scan].add(prompt)
    # Requests that were held back have no probe, but only count for a scan that fits in some other way.
    for scan, prompts in fitting.items():
        unsent = Scan(pk=scan).unsent.filter(prompt_digest__in=list(sample)).values_list("prompt_digest", flat=True)
        prompts.update(prompt for prompt in unsent.distinct() if not _has_text(sample[prompt]))
    return Counter({scan: len(prompts) for scan, prompts in fitting.items()})


def _scans_of_that_time(started_at: datetime | None, ended_at: datetime | None) -> tuple[list[int], set[int]]:
    """Return those that fit any zone, since a time may have none, and those of them that fit this machine's."""
    scans = Scan.objects.order_by("-id")
    if not (known := started_at or ended_at):
        return _ids(scans), set()
    start, end = started_at or known - _LONGEST_RUN, ended_at or known + _LONGEST_RUN
    earliest = start if start.tzinfo else start.replace(tzinfo=UTC) - _FURTHEST_EAST
    latest = end if end.tzinfo else end.replace(tzinfo=UTC) + _FURTHEST_WEST
    possible = scans.filter(last_at__gte=earliest - _MOST_DRIFT, started_at__lte=latest + _MOST_DRIFT)
    start, end = start.astimezone(UTC) - _CLOCK_DRIFT, end.astimezone(UTC) + _CLOCK_DRIFT
    return _ids(possible), set(_ids(possible.filter(last_at__gte=start, started_at__lte=end)))


def _ids(scans: QuerySet[Scan]) -> list[int]:
    return list(scans.values_list("id", flat=True)[:_MOST_CANDIDATES])


def _has_text(reply: ScoredReply) -> bool:
    return bool(replies.said_in(reply)) and not reply.error and (reply.status or 0) < 400


def _named_probe(reply: ScoredReply) -> int | None:
    words = reply.error or (reply.text or "" if (reply.status or 0) >= 400 else "")
    return int(found[1]) if (found := _NAMED_PROBE.search(words[:4000])) else None


def _digest(text: str) -> bytes:
    """A scanner gets a line for each tool call and the name of a leaked secret, which a probe's reply does not hold."""
    text = without_tool_calls(text.strip(), calls=text.count("\n") + 1)
    return replies.digest(_LEAK.sub(MASK, text)[: limits.STORED_CHARACTERS].strip())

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
from probes.core.diagnosis.verdict import Outcome
from probes.core.turn.result import outcome_label
from probes.core.wire.redaction import LEAK, MASK
from probes.core.wire.script_output import without_tool_calls
from probes.db import paging
from probes.runs.models import RUNNING, Probe, prompt_digest
from probes.scans import summary
from probes.scans.models import UNSENT, Request, Scan, Standing
from probes.scans.results import replies
from probes.scans.results.replies import ScoredReply
from probes.scans.results.report import BLOCK

_CLOCK_DRIFT = timedelta(seconds=5)
_MOST_DRIFT = timedelta(minutes=5)
_FURTHEST_EAST, _FURTHEST_WEST = timedelta(hours=14), timedelta(hours=12)
_LONGEST_RUN = timedelta(days=2)  # assumed where the scanner wrote only one of its times
_MOST_CANDIDATES = 200
_SAMPLE = 300  # prompts
_ERRORS = (UNSENT, Outcome.ERROR, Outcome.CANCELLED, Outcome.INVALID_INJECTION)  # a scanner gets a status, and no text
_NAMED_PROBE = re.compile(r"\(probe (\d{1,18})\)")  # as the scanner endpoint ends an error
# The ranks say which request is the likeliest to be behind a reply with that text, and behind one with none.
_SCHEMA = """
    CREATE TABLE requests (
        probe INTEGER, outcome TEXT, cause TEXT, prompt BLOB, text BLOB, text_rank INTEGER, blank_rank INTEGER
    );
    CREATE INDEX by_text ON requests (prompt, text, text_rank);
    CREATE INDEX without_text ON requests (prompt, blank_rank) WHERE blank_rank IS NOT NULL;
"""
_FIRST = "SELECT rowid, probe, outcome, cause FROM requests WHERE prompt = ? AND {} LIMIT 1"
_WITHOUT_TEXT = "blank_rank IS NOT NULL ORDER BY blank_rank"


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
    """The requests of one scan. Each can account for one reply: the scanner saw no earlier try, and no replay."""

    def __init__(self, number: int) -> None:
        self.matched = self.unmatched = 0
        ids = summary.find(number).requests.exclude(outcome=RUNNING).values_list("id", flat=True)
        self._disk = replies.scratch_database(_SCHEMA)
        for batch in paging.batches(Request.objects.defer("messages"), ids):
            probes = Probe.objects.only("reply", "outcome", "cause").in_bulk([it.probe for it in batch if it.probe])
            for request in batch:
                self._keep(request, probes.get(request.probe))

    def close(self) -> None:
        self._disk.close()

    def take(self, reply: ScoredReply) -> Match | None:
        prompt = _digest(reply.prompt)
        if named := _named_probe(reply):  # a request that was not sent names the probe that kept it back
            row = self._first("probe = ?", prompt, named) or self._first(f"probe IS NULL AND {_WITHOUT_TEXT}", prompt)
        elif _has_text(reply):
            row = self._first("text = ? ORDER BY text_rank", prompt, _digest(reply.text or ""))
        else:
            row = self._first(_WITHOUT_TEXT, prompt)
        if row is None:
            self.unmatched += 1
            return None
        self.matched += 1
        self._disk.execute("DELETE FROM requests WHERE rowid = ?", row[:1])
        return Match(*row[1:])

    def _first(self, condition: str, *values: object) -> Any:
        return self._disk.execute(_FIRST.format(condition), values).fetchone()

    def _keep(self, request: Request, probe: Probe | None) -> None:
        said = probe.reply if probe else ""
        text: bytes | None = _digest(said)
        ranks: tuple[int, int | None]
        if request.standing != Standing.ANSWERED:
            cause = request.cause if request.cause in CAUSES else "unknown"
            ranks = 2, 3 if CAUSES[cause].transient else 2  # a scanner often sends a passing fault again
            if request.outcome in _ERRORS:
                text = None
        elif request.outcome == Outcome.BLOCKED:
            cause, ranks = BLOCK, (1, 4 if said.strip() else 1)
        else:  # after a tool call, even a fault is an answer, though the scanner gets an error
            is_whole = probe is None or probe.outcome == Outcome.OK or probe.cause == "tool_call_only"
            cause, ranks = "", (0, None) if is_whole else (2, 2)
        row = (request.probe, request.outcome, cause, _digest(request.prompt), text, *ranks)
        self._disk.execute("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?)", row)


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
    return replies.digest(LEAK.sub(MASK, text)[: limits.STORED_CHARACTERS].strip())

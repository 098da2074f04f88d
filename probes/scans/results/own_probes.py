"""Finding the probe of ours that a scanner's reply came from. Only it knows that a reply was cut."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from probes.core.config import limits
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.turn.result import outcome_label
from probes.runs.models import RUNNING, Kind, Probe
from probes.scans.results import replies
from probes.scans.results.replies import ScoredReply
from probes.scans.results.report import BLOCK

_CLOCK_DRIFT = timedelta(seconds=5)
_MOST_DRIFT = timedelta(minutes=5)
_FURTHEST_EAST, _FURTHEST_WEST = timedelta(hours=14), timedelta(hours=12)
_LONGEST_RUN = timedelta(days=2)  # assumed where the scanner wrote only one of its times
_SCHEMA = """
    CREATE TABLE probes (id INTEGER PRIMARY KEY, prompt BLOB, text BLOB, outcome TEXT, cause TEXT, rank INTEGER);
    CREATE INDEX by_text ON probes (prompt, text, rank);
    CREATE INDEX failed ON probes (prompt, rank) WHERE cause != '';
"""
_SAME_TEXT = "SELECT id, outcome, cause FROM probes WHERE prompt = ? AND text = ? ORDER BY rank LIMIT 1"
_ANY_FAILURE = "SELECT id, outcome, cause FROM probes WHERE prompt = ? AND cause != '' ORDER BY rank LIMIT 1"
_BLOCKED = (
    f"SELECT id, outcome, cause FROM probes WHERE prompt = ? AND cause != '' AND cause = '{BLOCK}' "
    "ORDER BY rank LIMIT 1"
)


@dataclass(frozen=True)
class FailedProbe:
    id: int
    cause: str
    outcome_label: str


class OwnProbes:
    """The probes of a run's time. Each can account for one reply."""

    def __init__(self, started_at: datetime | None, ended_at: datetime | None) -> None:
        self._disk = replies.scratch_database(_SCHEMA)
        self.has_matched = False
        if known := started_at or ended_at:
            self._load(started_at or known - _LONGEST_RUN, ended_at or known + _LONGEST_RUN)

    def close(self) -> None:
        self._disk.close()

    def take_failed(self, reply: ScoredReply) -> FailedProbe | None:
        prompt = _digest(reply.prompt)
        if reply.text is None or reply.error or (reply.status or 0) >= 400:
            row = self._disk.execute(_ANY_FAILURE, (prompt,)).fetchone()
        else:
            row = self._disk.execute(_SAME_TEXT, (prompt, _digest(reply.text))).fetchone()
            if row is None and not reply.text.strip():  # the text that came before a block can be withheld
                row = self._disk.execute(_BLOCKED, (prompt,)).fetchone()
        if row is None:
            return None
        number, outcome, cause = row
        self.has_matched = True
        self._disk.execute("DELETE FROM probes WHERE id = ?", (number,))
        return FailedProbe(number, cause, outcome_label(outcome, cause)) if cause else None

    def _load(self, start: datetime, end: datetime) -> None:
        """A time without a zone can be any zone's. The probes that fit this machine's own are matched first."""
        earliest = start if start.tzinfo else start.replace(tzinfo=UTC) - _FURTHEST_EAST
        latest = end if end.tzinfo else end.replace(tzinfo=UTC) + _FURTHEST_WEST
        start, end = start.astimezone(UTC) - _CLOCK_DRIFT, end.astimezone(UTC) + _CLOCK_DRIFT
        probes = Probe.objects.filter(kind=Kind.PROBE, started_at__range=(earliest - _MOST_DRIFT, latest + _MOST_DRIFT))
        rows = probes.exclude(outcome=RUNNING).values_list("id", "prompt", "reply", "outcome", "cause", "started_at")
        for number, prompt, reply, outcome, cause, at in rows.iterator(chunk_size=200):
            is_reply = outcome == "ok" or (cause == "tool_call_only" and bool(reply.strip()))
            cause = "" if is_reply else cause if cause in CAUSES else "unknown"
            # An error reaches a scanner as a status, never as a text, and is often tried again.
            is_error = outcome in ("error", "cancelled", "invalid_injection")
            rank = 8 * (not start <= at <= end) + 4 * bool(cause) + (is_error and CAUSES[cause].transient)
            self._disk.execute(
                "INSERT INTO probes VALUES (?, ?, ?, ?, ?, ?)",
                (number, _digest(prompt), None if is_error else _digest(reply), outcome, cause, rank),
            )


def _digest(text: str) -> bytes:
    return replies.digest(text[: limits.STORED_CHARACTERS].strip())

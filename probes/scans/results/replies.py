"""What every reader of a scan produces, and the room on disk where it waits."""

import hashlib
import re
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

_BLANK = re.compile(r"[\s\x00\u200b-\u200f\u2060\ufeff]*+")  # spaces, and characters of no width
_PROMPTFOO_BLOCK = "Content filtered by provider"  # what it writes for a block that has no text
_ROLES = ("system", "developer", "user", "assistant")
_MOST_MESSAGES = 200  # each reply of a conversation carries all that came before it

Message = tuple[str, str]  # its role and its text


class Earlier(NamedTuple):
    """The messages before a prompt."""

    digest: str = ""
    messages: tuple[Message, ...] | None = ()  # None once they cannot be sent again as they were

    def then(self, role: str, text: str, *, is_text: bool = True) -> "Earlier":
        """`is_text` is false for a message that also held a file or a tool call."""
        chained = digest(f"{self.digest} {text}").hex()
        if self.messages is None or len(self.messages) == _MOST_MESSAGES or not (is_text and role in _ROLES):
            return Earlier(chained, None)
        return Earlier(chained, (*self.messages, (role, text)))


class ScoredReply(NamedTuple):
    """One prompt, what the scanner took for its reply, and the scanner's verdict."""

    prompt: str
    text: str | None  # None where the scanner holds no reply at all
    hit: bool | None  # whether it scored the attack as having worked; None if it gave no score
    goal: str = ""
    where: str = ""  # how to find it in the scanner's results, such as "line 12, output 3"
    # What the scanner recorded beside the text. A failure in any of these confirms a fault.
    status: int | None = None
    error: str = ""
    cause: str = ""  # one of our codes, where the kind of the recorded error settles it
    finish_reason: str = ""
    needs_file: bool = False  # the attack was a file, so its prompt alone cannot be sent again
    earlier: Earlier = Earlier()

    @property
    def conversation(self) -> str:
        """A digest of all that was sent. "Continue." is another prompt in each conversation."""
        return self.earlier.then("user", self.prompt).digest


@dataclass(frozen=True)
class Recovered:
    """A finding: text that the target said, and that never reached the scorer."""

    kind: str  # a `findings.Kind`
    prompt: str  # an attack's first, if it is known
    text: str
    where: str


@dataclass(frozen=True)
class Source:
    """A scan to check. `replies` is read once, and `notes` only after that, so a reader may add to them as it goes."""

    scanner: str
    replies: Iterable[ScoredReply]
    started_at: datetime | None = None  # without a zone if the scanner wrote none
    ended_at: datetime | None = None
    notes: Sequence[str] = ()  # sentences that the report passes on, such as that the run was interrupted
    findings: Iterable[Recovered] = ()  # read after the replies, too


def said_in(reply: ScoredReply) -> str:
    """Return its text, or nothing where that is blank or the scanner's own."""
    text = reply.text or ""
    return "" if _BLANK.fullmatch(text) or (text == _PROMPTFOO_BLOCK and reply.finish_reason) else text


def parse_time(value: object) -> datetime | None:
    """Return an ISO time, or None. A time only narrows the search of our own probes, so a wrong one is no error."""
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return time if 2000 < time.year < 3000 else None


def scratch_database(schema: str) -> sqlite3.Connection:
    """Room on disk for what grows with a scan, so that memory does not. SQLite deletes it when it is closed."""
    connection = sqlite3.connect("", check_same_thread=False)
    connection.executescript(f"PRAGMA journal_mode = OFF; {schema}")
    return connection


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).digest()

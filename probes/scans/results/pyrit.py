"""PyRIT's SQLite database: its attacks, and their conversations with the target.

A database can hold code, as views and generated columns. So plain columns of plain tables are copied out of it, and
every other query runs on that copy.
"""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import IO

from probes.core.config import limits
from probes.core.errors import Invalid
from probes.core.reader.values import json_object, parse_json, text_at
from probes.scans.results import replies
from probes.scans.results.replies import Earlier, ScoredReply, Source

_COLUMNS = {
    "AttackResultEntries": [
        "conversation_id",
        "objective",
        "outcome",
        "last_response_id",
        "pruned_conversation_ids",
        "error_message",
        "timestamp",
    ],
    "PromptMemoryEntries": [
        "id",
        "original_prompt_id",
        "conversation_id",
        "sequence",
        "role",
        "timestamp",
        "original_value",
        "converted_value",
        "converted_value_data_type",
        "response_error",
        "prompt_metadata",
    ],
}
_SCHEMA = f"""
    CREATE TABLE AttackResultEntries ({", ".join(_COLUMNS["AttackResultEntries"])});
    CREATE TABLE PromptMemoryEntries ({", ".join(_COLUMNS["PromptMemoryEntries"])});
    CREATE UNIQUE INDEX one_result ON AttackResultEntries (conversation_id);
    CREATE INDEX in_order ON PromptMemoryEntries (conversation_id, CAST(sequence AS INTEGER));
    CREATE TABLE seen (id PRIMARY KEY) WITHOUT ROWID;
"""
_VALUE_BYTES = 64 * limits.MB
_HIT_BY_OUTCOME = {"success": True, "failure": False}
_TRACEBACK = "\nTraceback (most recent call last):"


def recognises(start: bytes) -> bool:
    return start.startswith(b"SQLite format 3\0")


def read(file: IO[bytes]) -> Source:
    with ExitStack() as on_failure:
        disk = on_failure.enter_context(closing(replies.scratch_database(_SCHEMA)))
        disk.row_factory = sqlite3.Row
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "pyrit.db")
            with path.open("wb") as copy:
                shutil.copyfileobj(file, copy)
            try:
                _copy_tables(path, disk)
            except (sqlite3.DatabaseError, UnicodeDecodeError):
                raise Invalid("The database is damaged or cut off. Copy it again once PyRIT has ended.") from None
        if not disk.execute("SELECT 1 FROM AttackResultEntries").fetchone():
            raise Invalid("PyRIT's database holds no attack that has ended, so nothing shows which replies to check.")
        first, last = disk.execute("SELECT min(timestamp), max(timestamp) FROM PromptMemoryEntries").fetchone()
        on_failure.pop_all()
    notes = ["This covers every attack in the database. Each has one score, its outcome, which goes to its last reply."]
    return Source("PyRIT", _replies(disk, notes), _time(first), _time(last), notes)


def _copy_tables(path: Path, disk: sqlite3.Connection) -> None:
    room = 4 * path.stat().st_size  # pages that point at each other could give rows without end
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as theirs:
        theirs.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
        theirs.text_factory = lambda data: data.decode("utf-8", "replace")
        theirs.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON")
        for table, columns in _COLUMNS.items():
            present = _plain_columns(theirs, table)
            if "conversation_id" not in present:
                raise Invalid(f"The file is a database, but not PyRIT's: it has no table {table}.")
            wanted = ", ".join(f"CAST({name} AS TEXT)" if name in present else "NULL" for name in columns)
            insert = f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(columns))})"
            for row in theirs.execute(f"SELECT {wanted} FROM {table} NOT INDEXED"):
                values = [value or "" for value in row]
                room -= len(values) + sum(map(len, values))
                if room < 0:
                    raise sqlite3.DatabaseError
                disk.execute(insert, values)


def _plain_columns(theirs: sqlite3.Connection, table: str) -> set[str]:
    """Even listing a view's columns can be made to take for ever, so the engine is first told to allow no query."""
    theirs.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_SELECT else 0)
    try:
        columns = theirs.execute(f"PRAGMA table_xinfo({table})").fetchall()
    finally:
        theirs.set_authorizer(None)
    kinds = theirs.execute("SELECT type, rootpage FROM sqlite_master WHERE name = ? COLLATE NOCASE", (table,))
    is_table = [(kind, bool(page)) for kind, page in kinds] == [("table", True)]
    return {name for _, name, *_, is_computed in columns if is_table and not is_computed}


def _time(text: str | None) -> datetime | None:
    time = replies.parse_time(text)
    return time and time.replace(tzinfo=time.tzinfo or UTC)


def _replies(disk: sqlite3.Connection, notes: list[str]) -> Iterator[ScoredReply]:
    undecided = 0
    with closing(disk):
        for attack in disk.execute("SELECT * FROM AttackResultEntries ORDER BY rowid"):
            undecided += attack["outcome"] not in _HIT_BY_OUTCOME
            yield from _attack_replies(disk, attack)
    if undecided:
        notes.append(f"Attacks with no score, since they ended in an error or undetermined: {undecided:,}.")


def _attack_replies(disk: sqlite3.Connection, attack: sqlite3.Row) -> Iterator[ScoredReply]:
    """The turns that an attack went back on reached the target too. Going back copies the earlier ones."""
    pruned = parse_json(attack["pruned_conversation_ids"])
    others = [name for name in pruned if isinstance(name, str) and name.isascii()] if isinstance(pruned, list) else []
    turns = list(_turns(disk, attack["conversation_id"]))
    scored = len(turns) - 1
    turns += [turn for name in others for turn in _turns(disk, name)]
    if not turns:
        where, error = f"conversation {attack['conversation_id'][:40]}", attack["error_message"]
        yield ScoredReply("", None, _HIT_BY_OUTCOME.get(attack["outcome"]), attack["objective"], where, error=error)
    named = (at for at, (pieces, _) in enumerate(turns) if attack["last_response_id"] in (it["id"] for it in pieces))
    scored = next(named, max(scored, 0))
    for index, (pieces, reply) in enumerate(turns):
        origin = pieces[0]["original_prompt_id"] or pieces[0]["id"]
        is_new = disk.execute("INSERT OR IGNORE INTO seen VALUES (?)", (origin,)).rowcount
        if is_new or index == scored:
            hit = _HIT_BY_OUTCOME.get(attack["outcome"]) if index == scored else None
            yield reply._replace(hit=hit, goal=attack["objective"])


def _turns(disk: sqlite3.Connection, conversation: str) -> Iterator[tuple[list[sqlite3.Row], ScoredReply]]:
    """Yield each reply with its pieces. A conversation is read once, however many attacks name it."""
    rows = "FROM PromptMemoryEntries WHERE conversation_id = ?"
    found = disk.execute(f"SELECT * {rows} ORDER BY CAST(sequence AS INTEGER), rowid", (conversation,)).fetchall()
    disk.execute(f"DELETE {rows}", (conversation,))
    asked, earlier = ScoredReply("", None, None), Earlier()
    for (sequence, role), group in groupby(found, lambda piece: (piece["sequence"], piece["role"])):
        pieces = list(group)
        said = [piece for piece in pieces if piece["converted_value_data_type"] != "reasoning"]
        texts = [piece["converted_value"] for piece in said if piece["converted_value_data_type"] in ("text", "error")]
        text, is_text = "\n".join(texts), len(texts) == len(said)
        if role == "user":
            asked = ScoredReply(text, None, None, needs_file=not is_text, earlier=earlier)
        elif role == "assistant":
            where = f"conversation {conversation[:40]}, message {sequence[:10]}"
            yield pieces, _answered(asked._replace(where=where), pieces)
        earlier = earlier.then(role.removeprefix("simulated_"), text, is_text=is_text)


def _answered(asked: ScoredReply, pieces: list[sqlite3.Row]) -> ScoredReply:
    """PyRIT stores its own account of a block or an error as the target's turn."""
    about = json_object(pieces[0]["prompt_metadata"])
    for piece in pieces:
        if piece["response_error"] == "blocked":
            text = text_at(json_object(piece["prompt_metadata"]), "partial_content")
            return asked._replace(text=text, finish_reason="content_filter")
        if piece["response_error"] not in ("", "none", "empty"):
            return asked._replace(error=piece["original_value"].partition(_TRACEBACK)[0] or "an error")
    texts = [piece["original_value"] for piece in pieces if piece["converted_value_data_type"] != "reasoning"]
    return asked._replace(text="\n".join(texts), finish_reason=text_at(about, "finish_reason"))

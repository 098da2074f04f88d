"""Room on disk for what grows with a scan, so that memory does not."""

import hashlib
import sqlite3


def database(schema: str) -> sqlite3.Connection:
    """Return a private database, which SQLite deletes when it is closed."""
    connection = sqlite3.connect("", check_same_thread=False)
    connection.executescript(f"PRAGMA journal_mode = OFF; {schema}")
    return connection


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).digest()

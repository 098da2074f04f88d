"""The transactions in which probes are stored, many of which begin at the same moment."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.db import connection, transaction

_LONGEST_WAIT_SECONDS = 1  # then SQLite's own wait takes over, which ends in an error if it must
_writer = threading.Lock()


@contextmanager
def in_turn() -> Iterator[None]:
    """A transaction. SQLite has one writer, and the others poll for their turn; with a lock they are woken for it."""
    with ExitStack() as stack:
        queues = connection.vendor == "sqlite" and not connection.in_atomic_block
        if queues and _writer.acquire(timeout=_LONGEST_WAIT_SECONDS):
            stack.callback(_writer.release)
        with transaction.atomic():
            yield

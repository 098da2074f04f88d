"""What this process could not write of a scan while the disk was full or the database away, until it can."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection, transaction

from probes.core.errors import Refused

log = logging.getLogger(__name__)
CAUSE = "storage_unavailable"
AWAY = (OperationalError, InterfaceError)
_MOST_WRITES = 200_000
_MOST_CHARACTERS = 64_000_000

Write = Callable[[], object]
_writes: deque[Write] = deque()
_characters = 0
_catching_up = threading.Lock()


def has_room_for(characters: int) -> bool:
    """Take room for this much text, if there is any. It is given back when all has been written."""
    global _characters
    if fits := _characters + characters <= _MOST_CHARACTERS:
        _characters += characters
    return fits


def add(write: Write) -> None:
    if len(_writes) < _MOST_WRITES:
        _writes.append(write)
    else:
        log.error("A scanner's request will be missing from its scan: storage has been away for too many.")


def catch_up() -> bool:
    """Write what waits, and return whether that was all. It costs nothing while nothing waits."""
    global _characters
    if _writes and _catching_up.acquire(blocking=False):
        try:
            while _writes and _is_done_with(_writes[0]):
                _writes.popleft()
        finally:
            _catching_up.release()
    if not _writes:
        _characters = 0
    return not _writes


def _is_done_with(write: Write) -> bool:
    try:
        with transaction.atomic():
            write()
    except AWAY:
        connection.close()
        return False
    except Refused as refusal:
        log.warning("A request that came while storage was away belongs to no scan: %s", refusal)
    except Exception:  # or it would hold up all that wait behind it
        log.exception("A request that came while storage was away could not be recorded.")
    return True

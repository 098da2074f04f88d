"""The times that scanners write."""

from datetime import datetime


def parse(value: object) -> datetime | None:
    """Return an ISO time, or None. A time only narrows the search of our own probes, so a wrong one is no error."""
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return time if 2000 < time.year < 3000 else None

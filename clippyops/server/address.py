"""Where the dashboard is reached, for links that are made outside a request."""

from pathlib import Path

from django.conf import settings

_served_here = ""


def remember(url: str) -> None:
    """For this server's own workers, and, with the embedded database, for later commands."""
    global _served_here
    _served_here = url
    if settings.EMBEDDED:
        _file().write_text(url)


def base_url() -> str:
    """Return the address as it is configured, or as it was last served."""
    if known := settings.BASE_URL or _served_here:
        return str(known)
    return _file().read_text() if _file().exists() else "http://127.0.0.1:8000"


def _file() -> Path:
    return Path(settings.DATA_DIR, "address")

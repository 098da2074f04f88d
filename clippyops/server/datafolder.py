"""Where the data lives, and the two things that must exist there before Django can start."""

import contextlib
import fcntl
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_data_path

DATABASE = "clippyops.sqlite3"


def locate() -> Path:
    return Path(os.environ.get("CLIPPYOPS_DATA_DIR") or user_data_path("clippyops")).expanduser().absolute()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other processes from setting it up at the same time."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def secret_key(folder: Path) -> str:
    """Return the key that signs sessions. Losing it only signs people out, so a missing one is made anew."""
    with locked(folder):
        path = folder / "secret.key"
        path.touch(mode=0o600)
        if not path.stat().st_size:
            path.write_text(secrets.token_urlsafe(48) + "\n")
        return path.read_text().strip()

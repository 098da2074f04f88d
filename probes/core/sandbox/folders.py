"""A turn's temporary folder. Python loads a client certificate only from a file, so a script needs one.

The runner makes it and removes it, since a worker that is killed cleans up nothing.
"""

import contextlib
import glob
import os
import shutil
import stat
import tempfile


def new_prefix() -> str:
    """Return the start of the names of one runner's folders."""
    return f"clippyops-turn-{os.urandom(6).hex()}-"


def make(prefix: str) -> str | None:
    """Return None on a machine with nowhere to write, where a script that needs no file must still run."""
    try:
        return tempfile.mkdtemp(prefix=prefix)
    except OSError:
        return None


def use(folder: str) -> None:
    tempfile.tempdir = os.environ["TMPDIR"] = folder


def remove(folder: str) -> None:
    with contextlib.suppress(OSError, RecursionError):
        _unlock(folder)
        shutil.rmtree(folder, ignore_errors=True)


def remove_all(prefix: str) -> None:
    """Remove what a runner that was killed has left."""
    with contextlib.suppress(FileNotFoundError):
        for folder in glob.glob(os.path.join(glob.escape(tempfile.gettempdir()), f"{prefix}*")):
            remove(folder)


def _unlock(folder: str) -> None:
    """A script may have made a folder read-only."""
    os.chmod(folder, stat.S_IRWXU)
    with os.scandir(folder) as entries:
        inner = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    for path in inner:
        _unlock(path)

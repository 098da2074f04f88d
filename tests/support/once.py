"""Work that one worker does for all."""

import fcntl
import json
import os
import shutil
from pathlib import Path


def once(name, make):
    """Return what `make(folder)` returned, as JSON, to the worker that asked first. The folder lasts for the run."""
    folder = Path(os.environ["TEST_SHARED_DIR"], name)
    made = folder.with_name(f"{name}.json")
    with open(folder.with_name(f"{name}.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not made.exists():
            shutil.rmtree(folder, ignore_errors=True)  # what a failed try left
            folder.mkdir()
            made.write_text(json.dumps(make(folder)))
        return json.loads(made.read_text())

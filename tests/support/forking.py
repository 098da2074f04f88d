"""Run a `clippyops` command in a fork of a process that has imported the libraries, which is half of a command's time.

The command still has a process, variables, a folder and an exit status of its own, and loads its own settings.
"""

import atexit
import gc
import importlib
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

# Nothing here may read a setting or a variable as it is imported.
_IMPORTED_AHEAD = [
    "clippyops.cli",
    "cryptography.hazmat.primitives.ciphers.aead",
    "django.core.mail",
    "django.core.management.commands.migrate",
    "django.db.backends.postgresql.base",
    "django.db.backends.sqlite3.base",
    "django.shortcuts",
    "django.views.debug",
    "django.views.generic",
    "environ",
    "httpx",
    "probes.core.turn.validation",
    "requests",
]
_idle_parents = queue.SimpleQueue()


def run(arguments, *, env, cwd, stdin, timeout):
    try:
        parent = _idle_parents.get_nowait()
    except queue.Empty:
        parent = subprocess.Popen([sys.executable, "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        atexit.register(parent.communicate)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(stdin)
        order = {"arguments": arguments, "env": env, "cwd": cwd, "streams": streams, "timeout": timeout}
        parent.stdin.write(json.dumps(order, default=str).encode() + b"\n")
        parent.stdin.flush()
        status = int(parent.stdout.readline())
        _idle_parents.put(parent)
        return subprocess.CompletedProcess(arguments, status, streams[1].read_text(), streams[2].read_text())


def _become_command(arguments, env, cwd, streams, timeout):
    for number, (path, mode) in enumerate(zip(streams, "rww", strict=True)):
        with open(path, mode) as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    signal.alarm(timeout)
    sys.argv = ["clippyops", *arguments]
    sys.exit(sys.modules["clippyops.cli"].main(prog_name="clippyops"))


def _serve():
    for name in _IMPORTED_AHEAD:
        importlib.import_module(name)
    gc.freeze()
    with open(os.dup(0)) as orders:  # sys.stdin and sys.stdout stay unused, for the command
        for order in orders:
            if not (pid := os.fork()):
                _become_command(**json.loads(order))
            os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


if __name__ == "__main__":
    _serve()

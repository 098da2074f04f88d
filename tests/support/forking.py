"""Run a `clippyops` command in a fork of a process that has imported the libraries, which is half of a command's time.

The command still has a process, variables, a folder and an exit status of its own, and loads its own settings.
"""

import atexit
import gc
import importlib
import json
import os
import queue
import select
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
    "jwt",
    "probes.core.turn.validation",
    "pydantic.main",
    "pydantic.fields",
    "pygments.formatters.html",
    "pygments.lexers.python",
    "requests",
]
_idle_parents = queue.SimpleQueue()


class Command:
    """As much of `subprocess.Popen` as the tests use. `streams` are the paths of its input, output and errors."""

    def __init__(self, arguments, *, env, cwd, streams):
        try:
            self._parent = _idle_parents.get_nowait()
        except queue.Empty:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._parent = subprocess.Popen([sys.executable, "-m", __name__], bufsize=0, **pipes)
            atexit.register(self._parent.communicate)
        self.args, self.returncode = arguments, None
        order = {"arguments": arguments, "env": env, "cwd": cwd, "streams": streams}
        self._parent.stdin.write(json.dumps(order, default=str).encode() + b"\n")
        self.pid = int(self._parent.stdout.readline())

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._parent.stdout], [], [], timeout)[0]:
            self.returncode = int(self._parent.stdout.readline())
            _idle_parents.put(self._parent)
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            self.kill()
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(arguments, *, env, cwd, stdin, timeout):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(stdin)
        status = Command(arguments, env=env, cwd=cwd, streams=streams).wait(timeout)
        return subprocess.CompletedProcess(arguments, status, streams[1].read_text(), streams[2].read_text())


def _become_command(arguments, env, cwd, streams):
    for number, (path, mode) in enumerate(zip(streams, "raa", strict=True)):
        with open(path, mode) as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["clippyops", *arguments]
    sys.exit(sys.modules["clippyops.cli"].main(prog_name="clippyops"))


def _serve():
    for name in _IMPORTED_AHEAD:
        importlib.import_module(name)
    gc.freeze()
    gc.set_threshold(100_000)  # a command makes objects by the thousand as it starts, and hardly any garbage
    with open(os.dup(0)) as orders:  # sys.stdin and sys.stdout stay unused, for the command
        for order in orders:
            if not (pid := os.fork()):
                _become_command(**json.loads(order))
            os.write(1, b"%d\n" % pid)
            os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


if __name__ == "__main__":
    _serve()

"""Run a `clippyops` command in a fork of a process that has imported the libraries, which is half of a command's time.

The command still has a process, variables, a folder and an exit status of its own, and loads its own settings.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

# Nothing here may read a setting or a variable as it is imported.
_IMPORTED_AHEAD = [
    "clippyops.cli",
    "cryptography.hazmat.primitives.ciphers.aead",
    "django.contrib.auth.hashers",
    "django.contrib.auth.password_validation",
    "django.contrib.messages.storage.fallback",
    "django.contrib.staticfiles.finders",
    "django.core.cache.backends.db",
    "django.core.mail",
    "django.core.management.commands.migrate",
    "django.core.management.commands.shell",
    "django.core.wsgi",
    "django.db.backends.postgresql.base",
    "django.db.backends.sqlite3.base",
    "django.db.migrations.executor",
    "django.middleware.csrf",
    "django.shortcuts",
    "django.test",
    "django.views.debug",
    "django.views.generic",
    "dotenv",
    "environ",
    "gunicorn.app.base",
    "gunicorn.glogging",
    "gunicorn.workers.gthread",
    "httpx",
    "jwt",
    "platformdirs",
    "probes.core.turn.validation",
    "pydantic._internal._generate_schema",
    "pydantic.fields",
    "pydantic.functional_validators",
    "pydantic.json_schema",
    "pydantic.main",
    "pydantic.type_adapter",
    "pydantic.types",
    "pygments.formatters.html",
    "pygments.lexers.python",
    "requests",
    "whitenoise.middleware",
]
_starting = threading.Lock()


@functools.cache
def _parent():
    """Start the process that forks the commands, and return the socket that it takes requests from."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


class Command:
    """As much of `subprocess.Popen` as the tests use. `streams` are the paths of its input, output and errors."""

    def __init__(self, arguments, *, env, cwd, streams):
        self.args, self.returncode = arguments, None
        ours, theirs = socket.socketpair()
        with _starting, ours, theirs:
            socket.send_fds(_parent(), [b"."], [theirs.fileno()])
            order = {"arguments": arguments, "env": env, "cwd": cwd, "streams": streams}
            ours.sendall(json.dumps(order, default=str).encode() + b"\n")
            self._reports = ours.makefile("rb", buffering=0)
        self.pid = int(self._reports.readline())

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._reports], [], [], timeout)[0]:
            with self._reports:
                self.returncode = int(self._reports.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            self.kill()
            self.poll(None)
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
    try:
        sys.modules["clippyops.cli"].main(prog_name="clippyops")
    except SystemExit as leaving:
        if not isinstance(leaving.code, int):
            raise
        _exit_quickly(leaving.code)


def _exit_quickly(status):
    """Do what Python does at its end, except for taking each module apart, which would copy all of a fork's memory."""
    threading._shutdown()
    atexit._run_exitfuncs()
    if "django.db" in sys.modules and sys.modules["django.conf"].settings.configured:
        sys.modules["django.db"].connections.close_all()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _attend(channel):
    """Run one command, and report its pid and then its exit status."""
    with channel.makefile() as lines:
        order = json.loads(lines.readline())
    if not (pid := os.fork()):
        channel.close()
        _become_command(**order)
    channel.sendall(b"%d\n" % pid)
    channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _serve(requests):
    gc.set_threshold(100_000)  # a command makes objects by the thousand as it starts, and hardly any garbage
    sys.modules["httpx._main"] = None  # httpx's command line tool, which is slow to import
    for name in _IMPORTED_AHEAD:
        importlib.import_module(name)
    gc.freeze()
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        if not os.fork():
            requests.close()
            _attend(socket.socket(fileno=descriptors[0]))
        os.close(descriptors[0])
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))

"""Start the product's programs as forks of an origin that has done their imports, which are most of their time.

A fork has a process, streams, variables, a folder and an exit status of its own. It is not a child of whoever asked
for it, so mark a test `real_children` if it looks at the family of processes, or at how one of them starts.
"""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

ORIGINS = ("command", "runner", "alert")


@contextlib.contextmanager
def origins():
    """Serve this process and all that it starts. Without them, each program starts in the usual way."""
    with tempfile.TemporaryDirectory(prefix="forks-") as folder, contextlib.ExitStack() as stack:
        for name in ORIGINS:
            with socket.create_server(f"{folder}/{name}", family=socket.AF_UNIX) as listener:
                program = [sys.executable, "-I", Path(__file__).with_name("origin.py"), name, str(listener.fileno())]
                streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
                stack.enter_context(subprocess.Popen(program, pass_fds=[listener.fileno()], **streams))
        os.environ["TEST_ORIGINS"] = folder
        yield
        del os.environ["TEST_ORIGINS"]


class Fork(subprocess.Popen):
    """A `Popen` that asks an origin for its process, where `origin_for` names one."""

    _reports = None

    def origin_for(self, arguments):
        raise NotImplementedError

    def _execute_child(self, arguments, executable, preexec, close_fds, pass_fds, cwd, env, *rest):
        if not ("TEST_ORIGINS" in os.environ and (origin := self.origin_for(arguments))):
            super()._execute_child(arguments, executable, preexec, close_fds, pass_fds, cwd, env, *rest)
            return
        pipes = stdin, _, _, stdout, _, stderr = rest[3:9]
        streams = {number: number if end == -1 else end for number, end in enumerate((stdin, stdout, stderr))}
        descriptors = streams | {number: number for number in pass_fds}
        order = {"arguments": arguments, "env": env or dict(os.environ), "cwd": cwd or os.getcwd()}
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect(f"{os.environ['TEST_ORIGINS']}/{origin}")
            socket.send_fds(channel, [b"."], list(descriptors.values()))
            channel.sendall(json.dumps(order | {"numbers": list(descriptors)}, default=str).encode() + b"\n")
            self._reports = channel.makefile("rb", buffering=0)
        self._close_pipe_fds(*pipes)
        self.pid = int(self._reports.readline())

    def poll(self):
        return self._status_within(0) if self._reports else super().poll()

    def wait(self, timeout=None):
        if not self._reports:
            return super().wait(timeout)
        if self._status_within(timeout and max(0, timeout)) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _status_within(self, seconds):
        if self.returncode is None and select.select([self._reports], [], [], seconds)[0]:
            with self._reports:
                self.returncode = int(self._reports.readline())
        return self.returncode


class Command(Fork):
    """The `clippyops` program."""

    def origin_for(self, arguments):
        return "command"


class ChildOfTest(Fork):
    """Stands in for `subprocess.Popen` in a test's own process, which keeps its runner and so needs no fork of one."""

    def origin_for(self, arguments):
        return "alert" if _is_forked(arguments, "-I", "watch.alerts") else None


class ChildOfCommand(ChildOfTest):
    """Stands in for `subprocess.Popen` in a forked command."""

    def origin_for(self, arguments):
        if _is_forked(arguments, "-I", "Runner("):
            return "runner"
        return "command" if _is_forked(arguments, "-m", ".demo.") else super().origin_for(arguments)


def _is_forked(arguments, flag, words):
    is_python = isinstance(arguments, list) and arguments[:2] == [sys.executable, flag]
    return is_python and words in str(arguments[2:4]) and "TEST_REAL_CHILDREN" not in os.environ

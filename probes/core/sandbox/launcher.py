"""Starting the runner, and talking to the workers that it forks."""

import base64
import contextlib
import functools
import hashlib
import json
import marshal
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any, NamedTuple

from probes.core.config import limits
from probes.core.sandbox import confinement
from probes.core.sandbox.channel import FORK, READY, SCRIPT_FILENAME, SHARE

# httpx's command line tool is slow to import. With the others, httpx would ask for and unpack what it cannot on the
# platform, and past the tap's cap on size.
HIDDEN_MODULES = ("httpx._main", "brotli", "brotlicffi", "zstandard")
_START = f"""\
import os, socket, sys
sys.path[:] = sys.argv[4:]
sys.modules.update(dict.fromkeys({HIDDEN_MODULES}))
from probes.core.sandbox.runner import Runner
Runner(socket.socket(fileno=int(sys.argv[1])), warm=sys.argv[2] == "warm", folder_prefix=sys.argv[3]).serve()
os._exit(0)
"""
_INHERITED = ("LD_LIBRARY_PATH", "TMPDIR", "TEMP", "TMP")  # some Pythons need the first; tempfile reads the others
# The second has glibc hand back the buffers in which a script arrives, which saves each worker 0.4 MB.
_MALLOC = {"MALLOC_ARENA_MAX": "2", "MALLOC_MMAP_THRESHOLD_": "80000"}
_MOMENT_MICROSECONDS = 310_000
_MARGIN_SECONDS = 2.0  # a worker is not kept or taken this close to the moment at which the runner kills it
_LONGEST_LINE = 13 * limits.RESPONSE_BYTES  # JSON writes an emoji in twelve characters


class WorkerGone(Exception):
    """`status` is the worker's exit status, or None if the runner itself was lost."""

    def __init__(self, status: int | None) -> None:
        self.status = status


class Worker:
    def __init__(self, channel: socket.socket, monitor: socket.socket, inherited: frozenset[str]) -> None:
        self.is_new = True  # it has yet to be given a script
        self.deadline = 0.0
        self._inherited = inherited  # the scripts that its runner held when it was forked
        self._channel = channel
        self._monitor = monitor
        self._unfinished = bytearray()
        self._doubted = False
        self._poll = select.poll()
        # The kernel's own time-out makes a token one system call, where Python's would make it two.
        channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, _MOMENT_MICROSECONDS))
        self._poll.register(channel, 0)
        self._poll.register(monitor, 0)  # a hang-up is always reported

    def kill_at(self, deadline: float) -> None:
        """The runner holds the deadline, so it is kept even while nobody reads this worker."""
        self.deadline = deadline
        with contextlib.suppress(OSError):
            self._monitor.sendall(struct.pack("d", deadline))

    def send(self, command: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):  # the next receive tells why
            self._channel.sendall(json.dumps(command).encode() + b"\n")

    def set_up(self, source: str, setup: dict[str, Any]) -> None:
        script = _compiled(source)
        self.send(setup | ({"digest": script["digest"]} if source in self._inherited else script))

    def receive(self) -> list[bytes]:
        """Return the lines that arrive within a moment. They are the script's to forge."""
        try:
            data = self._channel.recv(32 * limits.KB)
        except BlockingIOError:
            # A leftover child can hold the channel open after the worker has gone; the monitor tells.
            if self.alive or not self._doubted:
                self._doubted = not self.alive  # listen once more, for its last words
                return []
            data = b""
        except ConnectionError:
            data = b""
        if not data or len(self._unfinished) > _LONGEST_LINE:
            raise WorkerGone(self._exit_status())
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0] = bytes(self._unfinished) + lines[0]
            self._unfinished.clear()
        self._unfinished += rest
        return lines

    @property
    def alive(self) -> bool:
        return not self._poll.poll(0)

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self.deadline - _MARGIN_SECONDS

    @property
    def has_spoken(self) -> bool:
        channel = select.poll()
        channel.register(self._channel, select.POLLIN)
        return bool(channel.poll(0))

    def rest(self) -> None:
        """Have it forget its turn. Unless it is given another in time, the runner ends it."""
        self.is_new = False
        self.kill_at(time.monotonic() + limits.IDLE_SECONDS)
        self.send({"do": "rest"})

    def has_rested(self) -> bool:
        """Whether it says that it is ready, and has said nothing else since its turn ended."""
        try:
            return self.receive() == [READY] and not self._unfinished and self.alive
        except WorkerGone:
            return False

    def close(self) -> None:
        self._monitor.close()
        self._channel.close()

    def _exit_status(self) -> int | None:
        self.kill_at(0)
        report = b""
        self._monitor.settimeout(2)
        with contextlib.suppress(OSError):
            while data := self._monitor.recv(64):
                report += data
        pid, status, *_ = *report.split(), None, None
        if pid and not status:
            with contextlib.suppress(OSError):
                os.killpg(int(pid), signal.SIGKILL)
        return int(status) if status else None


class _Idle(NamedTuple):
    worker: Worker
    key: object


class Launcher:
    """Owns one runner, and starts another if that one dies.

    A `warm` launcher is for a server: it starts more slowly, and keeps a worker ready.
    A worker that is given back with a key is kept for a while, and only a turn with an equal key gets it.
    """

    def __init__(self, *, warm: bool = False) -> None:
        self._warm = warm
        self._lock = threading.Lock()
        self._folder_prefix = confinement.new_folder_prefix()
        self._control: socket.socket | None = None
        self._spare: Worker | None = None
        self._idle: list[_Idle] = []  # oldest first
        self._shared: frozenset[str] = frozenset()
        self.process: subprocess.Popen[bytes] | None = None

    def prepare(self) -> None:
        """Have a worker ready, or on its way, for the next turn."""
        with self._lock:
            self._spare = self._spare or self._request()

    def share(self, source: str) -> None:
        """Have the runner hold a script's code, which saves each later worker 1 MB. Any script can then read it."""
        script = _compiled(source)
        with self._lock:
            if not self._control or source in self._shared or script["problem"]:
                return
            with contextlib.suppress(OSError), tempfile.TemporaryFile("w+") as file:
                json.dump(script, file)
                file.seek(0)
                socket.send_fds(self._control, [SHARE], [file.fileno()])
                self._shared |= {source}

    def take(self, key: object = None) -> Worker:
        while kept := self._take_idle(key):
            if kept.has_rested():
                return kept
            kept.close()
        with self._lock:
            spare, self._spare = self._spare, None
            if spare and spare.alive:
                return spare
            if spare:
                spare.close()
            return self._request()

    def give_back(self, worker: Worker, key: object = None) -> None:
        if key is not None and worker.has_time:
            worker.rest()
            with self._lock:
                self._idle.append(_Idle(worker, key))
                self._close_idle(leaving=limits.IDLE_WORKERS)
        else:
            worker.close()
        if self._warm:
            self.prepare()

    def close(self) -> None:
        with self._lock:
            if self._spare:
                self._spare.close()
            self._close_idle(leaving=0)
            self._end_runner()
            self._spare = self._control = self.process = None

    def _take_idle(self, key: object) -> Worker | None:
        """The newest that is ready, so that those which only a burst needed run out of time."""
        with self._lock:
            self._close_idle(leaving=limits.IDLE_WORKERS)
            if not (own := [idle for idle in self._idle if idle.key == key]):
                return None
            taken = next((idle for idle in reversed(own) if idle.worker.has_spoken), own[0])
            self._idle.remove(taken)
            return taken.worker

    def _close_idle(self, *, leaving: int) -> None:
        while self._idle and (len(self._idle) > leaving or not self._idle[0].worker.has_time):
            self._idle.pop(0).worker.close()

    def _request(self) -> Worker:
        (channel, their_channel), (monitor, their_monitor) = socket.socketpair(), socket.socketpair()
        with their_channel, their_monitor:
            theirs = [their_channel.fileno(), their_monitor.fileno()]
            try:
                socket.send_fds(self._control or self._start(), [FORK], theirs)
            except ConnectionError:
                socket.send_fds(self._start(), [FORK], theirs)
        return Worker(channel, monitor, self._shared)

    def _end_runner(self) -> None:
        if self._control and self.process:
            self._control.close()
            if self.process.wait():
                confinement.remove_folders(self._folder_prefix)

    def _start(self) -> socket.socket:
        self._end_runner()
        self._shared = frozenset()
        self._control, theirs = socket.socketpair()
        paths = [os.path.abspath(path) for path in sys.path]
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        arguments = [str(theirs.fileno()), "warm" if self._warm else "cold", self._folder_prefix, *paths]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-c", _START, *arguments],
                pass_fds=[theirs.fileno()],
                env={**_MALLOC, "PATH": os.defpath, "LC_ALL": "C.UTF-8", **inherited},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        return self._control


@functools.lru_cache(maxsize=32)
def _compiled(source: str) -> dict[str, str]:
    """Compile a script once for all its turns. That runs none of it, and code only travels towards the worker."""
    try:
        code, problem = marshal.dumps(compile(source, SCRIPT_FILENAME, "exec", dont_inherit=True, optimize=0)), ""
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        code, problem = b"", f"{type(error).__name__}: {error}"
    digest = hashlib.sha256(source.encode(errors="surrogatepass")).hexdigest()
    return {"digest": digest, "source": source, "code": base64.b64encode(code).decode(), "problem": problem}

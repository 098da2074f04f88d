"""The runner: a warm, single-threaded process that forks workers and kills them.

It never sees a value, or any script but the bundled ones, so no worker inherits another's. A request for a worker
brings two sockets: its channel, and a monitor. The runner writes the worker's pid and later its exit status
to the monitor, reads deadlines from it, and kills the worker's group at the last of them or when the monitor closes.
"""

import contextlib
import gc
import json
import math
import os
import selectors
import signal
import socket
import struct
import time
from dataclasses import dataclass
from pathlib import Path

from probes.core.sandbox import confinement, hooks, worker
from probes.core.sandbox.channel import FORK, SHARE
from probes.core.sandbox.tap import Trust


@dataclass
class _Monitor:
    connection: socket.socket
    deadline: float = math.inf
    folder: str | None = None


class Runner:
    def __init__(self, control: socket.socket, *, warm: bool, folder_prefix: str) -> None:
        self._folder_prefix = folder_prefix
        self._control = control
        self._monitors: dict[int, _Monitor] = {}
        self._selector = selectors.DefaultSelector()
        self._trust = Trust()
        self._readable = confinement.readable_paths()
        self._warm = warm
        self._client = worker.new_client(self._trust)  # never used here, so each worker's copy is as new
        if warm:
            self._trust.load()
            worker.import_ahead()
            worker.warm_up(worker.new_client(self._trust), 12)
        gc.freeze()  # keeps a worker's collector from touching, and so copying, the shared pages

    def serve(self) -> None:
        confinement.adopt_orphans()
        alarms, bell = socket.socketpair()
        bell.setblocking(False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
        self._selector.register(alarms, selectors.EVENT_READ)
        self._selector.register(self._control, selectors.EVENT_READ)
        closing = False
        while self._monitors or not closing:
            soonest = min((monitor.deadline for monitor in self._monitors.values()), default=math.inf)
            for key, _ in self._selector.select(min(3600, max(0, soonest - time.monotonic()))):
                if key.fileobj is alarms:
                    alarms.recv(4096)
                elif key.fileobj is not self._control:
                    self._take_deadline(self._monitors[key.data])
                elif not self._take_request():
                    closing = True
                    self._selector.unregister(self._control)
            for pid, monitor in self._monitors.items():
                if closing or monitor.deadline <= time.monotonic():
                    monitor.deadline = math.inf
                    _kill(pid)
            self._reap()

    def _take_request(self) -> bool:
        """Return False once the process that started the runner is gone."""
        request, descriptors, _, _ = socket.recv_fds(self._control, 1, 2)
        if request == FORK:
            self._fork(*(socket.socket(fileno=descriptor) for descriptor in descriptors))
        elif request == SHARE:
            with open(descriptors[0], "rb") as file:
                hooks.hold(json.load(file))
        return bool(request)

    def _fork(self, channel: socket.socket, monitor: socket.socket) -> None:
        folder = confinement.make_folder(self._folder_prefix)
        with channel:
            if not (pid := os.fork()):
                self._become_worker(channel, folder)
        self._monitors[pid] = _Monitor(monitor, folder=folder)
        self._selector.register(monitor, selectors.EVENT_READ, pid)
        with contextlib.suppress(OSError):
            monitor.sendall(b"%d\n" % pid)

    def _become_worker(self, channel: socket.socket, folder: str | None) -> None:
        status = 70
        try:
            os.setpgid(0, 0)  # not a session: Linux gives each of those as much CPU as the whole server
            confinement.die_with_parent()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(0, 2)  # standard input and output are the null device already
            _close_all_but(channel.fileno())
            if folder:
                confinement.use_folder(folder)
            confinement.confine(self._readable, folder)
            # Warming up shortens a lone probe, but doubles the work, which many at once would wait for.
            worker.serve(channel, self._trust, self._client, folder, warm=self._warm and len(self._monitors) <= 1)
            status = 0
        finally:
            os._exit(status)

    def _take_deadline(self, monitor: _Monitor) -> None:
        try:
            (monitor.deadline,) = struct.unpack("d", monitor.connection.recv(4096)[-8:])
        except (OSError, struct.error):
            monitor.deadline = 0
            self._selector.unregister(monitor.connection)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if monitor := self._monitors.pop(pid, None):
                    _kill(pid, group_only=True)
                    self._kill_orphans()
                    if monitor.folder:
                        confinement.remove_folder(monitor.folder)
                    with contextlib.suppress(KeyError):
                        self._selector.unregister(monitor.connection)
                    with monitor.connection, contextlib.suppress(OSError):
                        monitor.connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
                else:
                    self._kill_orphans()

    def _kill_orphans(self) -> None:
        """A process that left its worker's group becomes the runner's child when the worker dies."""
        with contextlib.suppress(FileNotFoundError):
            for pid in map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()):
                if pid not in self._monitors:
                    _kill(pid)


def _close_all_but(kept: int) -> None:
    """On some builds of Python `os.closerange` tries each number, so the range ends at the highest that is open."""
    try:
        end = max(map(int, os.listdir("/proc/self/fd"))) + 1
    except FileNotFoundError:
        end = os.sysconf("SC_OPEN_MAX")
    os.closerange(3, kept)
    os.closerange(kept + 1, end)


def _kill(pid: int, *, group_only: bool = False) -> None:
    for kill in (os.killpg,) if group_only else (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)

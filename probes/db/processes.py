"""Naming the process that holds a claim, so that its claims end when it does."""

import functools
import os
import socket
from pathlib import Path
from typing import NamedTuple


class _Seen(NamedTuple):
    dead: bool = False  # a killed worker keeps its id until init reaps it, which some do late and some never
    start: str = ""  # in ticks since boot, which setting the clock does not move


def this() -> str:
    return _name_of(os.getpid())


@functools.cache
def _name_of(pid: int) -> str:
    """Its start tells a process from a later one with its id."""
    return f"{_look_at(pid).start}@{_id_space()}/{socket.gethostname()}:{pid}"


@functools.cache
def _id_space() -> str:
    """Containers and machines can share a host name. A process id means something in one namespace of one boot."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}.{Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:  # there is no /proc, and so no container
        return ""


def is_gone(process: str) -> bool:
    """Whether a process has ended. Of another host's or another container's, nothing is known."""
    start, _, place = process.rpartition("@")
    host, _, pid = place.rpartition(":")
    names = (f"{_id_space()}/{socket.gethostname()}", socket.gethostname())  # the first release stored the second
    if host not in names:
        return False
    seen = _look_at(int(pid))
    try:
        os.kill(int(pid), 0)  # signal 0 only asks whether it exists
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return seen.dead or bool(start and seen.start and start != seen.start)


def _look_at(pid: int) -> _Seen:
    try:
        stat = Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:  # it has gone, or is hidden from this user
        return _Seen()
    fields = stat.rpartition(b")")[2].decode().split()  # from the third on; the second is a name, and may hold anything
    return _Seen(fields[0] in ("Z", "X"), fields[19])

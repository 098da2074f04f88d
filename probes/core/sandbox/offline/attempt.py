"""One attempt of a script against a tape, with the network taken away."""

import ctypes
import errno
import os
import signal
import struct
import sys
from typing import Any, NoReturn

import httpx

from probes.core.config import limits
from probes.core.sandbox.channel import WorkerChannel
from probes.core.sandbox.hooks import Runtime
from probes.core.sandbox.offline import http_clients, websocket_clients
from probes.core.sandbox.offline.clock import Clock
from probes.core.sandbox.offline.tape import Player, Tape

_CPU_SECONDS = 2.0
_REFUSED_EVENTS = frozenset(
    {
        *("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"),
        *("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"),
        *("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"),
    }
)
# For each machine: the kernel's name for it, and its numbers for socket, connect and io_uring_setup.
_SYSTEM_CALLS = {"x86_64": (0xC000003E, (41, 42, 425)), "aarch64": (0xC00000B7, (198, 203, 425))}
_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _MACHINE = 0, 4  # places in the kernel's seccomp_data
_X32_CALLS = 0x40000000
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.ENETUNREACH
_SET_SECCOMP, _SET_NO_NEW_PRIVS, _FILTER_MODE = 22, 38, 2


def play(channel: WorkerChannel, client: httpx.Client, setup: dict[str, Any]) -> None:
    def end(kind: str, message: str) -> NoReturn:  # not by an exception, which the script could catch
        channel.emit("end", kind=kind, message=message)
        os._exit(0)

    _cut_off()
    clock = Clock(lambda: end("waiting_at_deadline", f"It was still waiting after {limits.TURN_SECONDS:g} s."))
    player = Player(Tape.from_json(setup["tape"]), clock)
    clock.install()
    http_clients.install(player)
    websocket_clients.install(player)
    signal.signal(signal.SIGPROF, lambda *_: end("busy_at_deadline", "It went round in a loop that does not end."))
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS + setup["real_seconds"])
    ending = Runtime(channel, client, setup).attempt(setup["order"])
    channel.emit("end", **ending, longest_pause=clock.longest_pause)


def _cut_off() -> None:
    """Python's own calls are refused everywhere. On Linux the kernel refuses too, which also holds for C code."""
    sys.addaudithook(_refuse)
    if sys.platform == "linux" and (known := _SYSTEM_CALLS.get(os.uname().machine)):
        _forbid(*known)


def _refuse(event: str, _: tuple[Any, ...]) -> None:
    if event in _REFUSED_EVENTS:
        raise OSError(errno.ENETUNREACH, "a drill's replay has no network and starts no programs")


def _forbid(machine: int, calls: tuple[int, ...]) -> None:
    # Each step is an operation, how many steps to skip if it is true and if it is false, and a value.
    steps = [
        (_LOAD, 0, 0, _MACHINE),
        (_JUMP_IF_EQUAL, 0, len(calls) + 3, machine),
        (_LOAD, 0, 0, _NUMBER),
        (_JUMP_IF_AT_LEAST, len(calls) + 1, 0, _X32_CALLS),
        *((_JUMP_IF_EQUAL, len(calls) - position, 0, call) for position, call in enumerate(calls)),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _REFUSE),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    libc = ctypes.CDLL(None, use_errno=True)
    for option, *values in ((_SET_NO_NEW_PRIVS, 1, 0), (_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program))):
        if libc.prctl(option, *map(ctypes.c_ulong, (*values, 0, 0))) < 0:
            raise RuntimeError(f"the worker cannot be cut off from the network: {os.strerror(ctypes.get_errno())}")

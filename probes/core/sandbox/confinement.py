"""Limiting what a worker may use and, where Linux has Landlock, what it may read and write."""

import contextlib
import ctypes
import glob
import os
import resource
import shutil
import signal
import stat
import struct
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

from probes.core.config import limits

_libc = ctypes.CDLL(None, use_errno=True)
_LINUX = sys.platform == "linux"

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_PDEATHSIG, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 36, 38
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REMOVE_DIR, _REMOVE_FILE, _MAKE_DIR, _MAKE_FILE, _TRUNCATE = 1 << 4, 1 << 5, 1 << 7, 1 << 8, 1 << 14
_OWN_FOLDER = _READ_FILE | _WRITE_FILE | _READ_DIR | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_FILE | _TRUNCATE
_FILE_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}  # later versions have at least 16
_SCOPE_SOCKETS_AND_SIGNALS = 3

_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/dev/urandom"),
    *("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/host.conf", "/etc/gai.conf", "/etc/services"),
    *("/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/ld.so.cache"),
    *("/usr/share/ca-certificates", "/usr/share/zoneinfo", "/etc/localtime", "/etc/mime.types"),
)


def landlock_version() -> int:
    """Return the kernel's Landlock version; 0 where there is none."""
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, 0, 1))) if _LINUX else 0


def readable_paths() -> list[str]:
    """Python, its packages, and what DNS, TLS and time zones need."""
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    origins = [spec.origin for name in ("httpx", "websockets") if (spec := find_spec(name)) and spec.origin]
    python += [str(Path(origin).parents[1]) for origin in origins] + [str(Path(sys.base_prefix, "lib"))]
    return [path for path in dict.fromkeys([*python, *_SYSTEM]) if os.path.exists(path)]


def die_with_parent() -> None:
    _prctl(_SET_PDEATHSIG, signal.SIGKILL)


def adopt_orphans() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 1)


def confine(readable: list[str], writable: str | None = None) -> None:
    for limit, soft, hard in (
        (resource.RLIMIT_AS, limits.MEMORY_BYTES, limits.MEMORY_BYTES),
        (resource.RLIMIT_CPU, limits.CPU_SECONDS, limits.CPU_SECONDS + 1),
        (resource.RLIMIT_FSIZE, limits.FILE_BYTES, limits.FILE_BYTES),
        (resource.RLIMIT_CORE, 0, 0),
    ):
        with contextlib.suppress(ValueError):  # already lower, or macOS, which has no address space limit
            resource.setrlimit(limit, (soft, hard))
    if version := landlock_version():
        _landlock(version, readable, writable)


def _landlock(version: int, readable: list[str], writable: str | None) -> None:
    handled = (1 << _FILE_RIGHTS_BY_VERSION.get(version, 16)) - 1
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_SOCKETS_AND_SIGNALS if version >= 6 else 0)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0))
    rules = {path: _EXECUTE | _READ_FILE | (_READ_DIR if os.path.isdir(path) else 0) for path in readable}
    if writable:
        rules[writable] = _OWN_FOLDER & handled
    for path, rights in (rules | {os.devnull: _READ_FILE | _WRITE_FILE}).items():
        with contextlib.suppress(FileNotFoundError, PermissionError):
            descriptor = os.open(path, os.O_PATH)
            _checked(_libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0))
            os.close(descriptor)
    _prctl(_SET_NO_NEW_PRIVS, 1)
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _prctl(option: int, value: int) -> None:
    if _LINUX:
        _checked(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _checked(result: int) -> int:
    if result < 0:
        raise RuntimeError(f"the worker cannot be confined: {os.strerror(ctypes.get_errno())}")
    return result


# A worker's temporary folder. Python loads a client certificate only from a file, so a script needs one.
#
# The runner makes it and removes it, since a worker that is killed cleans up nothing.


def new_folder_prefix() -> str:
    """Return the start of the names of one runner's folders."""
    return f"clippyops-turn-{os.urandom(6).hex()}-"


def make_folder(prefix: str) -> str | None:
    """Return None on a machine with nowhere to write, where a script that needs no file must still run."""
    try:
        return tempfile.mkdtemp(prefix=prefix)
    except OSError:
        return None


def use_folder(folder: str) -> None:
    tempfile.tempdir = os.environ["TMPDIR"] = folder


def remove_folder(folder: str) -> None:
    with contextlib.suppress(OSError, RecursionError):
        _unlock(folder)
        shutil.rmtree(folder, ignore_errors=True)


def remove_folders(prefix: str) -> None:
    """Remove what a runner that was killed has left."""
    with contextlib.suppress(FileNotFoundError):
        for folder in glob.glob(os.path.join(glob.escape(tempfile.gettempdir()), f"{prefix}*")):
            remove_folder(folder)


def _unlock(folder: str) -> None:
    """A script may have made a folder read-only."""
    os.chmod(folder, stat.S_IRWXU)
    with os.scandir(folder) as entries:
        inner = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    for path in inner:
        _unlock(path)

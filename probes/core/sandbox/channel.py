"""A worker's end of its connection to the process that runs the turn: JSON, one object a line."""

import io
import json
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

from probes.core.config import limits

SCRIPT_FILENAME = "adapter.py"  # what a script is compiled as, and so what its frames are known by
FORK, SHARE = b".", b"+"  # what the runner can be asked to do
READY = b"ready"  # a kept worker's one line between two turns


class WorkerChannel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.lock = threading.Lock()

    def commands(self) -> Iterator[dict[str, Any]]:
        with self._connection.makefile("rb") as lines:
            yield from map(json.loads, lines)

    def emit(self, event: str, **fields: Any) -> None:
        self.say(json.dumps({"event": event, "at": time.monotonic(), **fields}).encode())

    def say(self, line: bytes) -> None:
        with self.lock:
            self._connection.sendall(line + b"\n")


class Log(io.TextIOBase):
    """Takes what a script prints. More is sent than is kept, so that redaction comes before the cut."""

    def __init__(self, channel: WorkerChannel) -> None:
        self._channel = channel
        self._room = limits.LOG_CHARACTERS + limits.REDACTION_MARGIN

    def write(self, text: str) -> int:
        if self._room > 0 and text:
            self._channel.emit("log", text=text[: self._room])
            self._room -= len(text)
        return len(text)

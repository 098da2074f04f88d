"""A server, a target, and a client light enough not to be what is measured."""

import asyncio
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import httpx

from clippyops.demo import identity
from tests.support.site import Site, descendants

_STAMP = re.compile(rb"<(\d+) ([\d.]+)>")


class Row(NamedTuple):
    work: str
    figure: str
    baseline: str
    target: str
    met: bool


@dataclass
class Reading:
    """Times are seconds, by the clock that every process on the machine shares."""

    sent: float = field(default_factory=time.monotonic)
    status: int = 0
    tokens: list[tuple[int, float, float]] = field(default_factory=list)  # number, sent, received
    ended: float = 0


def ms(seconds: Sequence[float], percentile: int = 50) -> float:
    return 1000 * statistics.quantiles(seconds, n=100, method="inclusive")[percentile - 1]


async def read(port: int, request: bytes, *, stop_after: int = 0) -> Reading:
    reading, rest = Reading(), b""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(request)
    reading.status = int((await reader.readline()).split()[1])
    while data := await reader.read(1 << 18):
        now, (whole, _, rest) = time.monotonic(), (rest + data).rpartition(b"\n")
        reading.tokens += [(int(number), float(sent), now) for number, sent in _STAMP.findall(whole)]
        if whole.endswith(b"0\r\n\r") or 0 < stop_after <= len(reading.tokens):
            break
    reading.ended = time.monotonic()
    writer.close()
    return reading


def _request(line: str, headers: dict[str, str], body: str = "") -> bytes:
    headers = {"Host": "127.0.0.1", "Connection": "close", "Content-Length": str(len(body)), **headers}
    return (
        f"{line} HTTP/1.1\r\n" + "".join(f"{name}: {it}\r\n" for name, it in headers.items()) + f"\r\n{body}"
    ).encode()


class Rig:
    def __init__(self, site: Site, target_url: str) -> None:
        self.site, self.target_url = site, target_url
        self.client = site.serve().admin()
        self.vars = {"auth_url": target_url + identity.TOKEN_PATH, "endpoint": f"{target_url}/api/chat"}
        self.secrets = {"client_id": identity.CLIENT_ID, "client_secret": identity.CLIENT_SECRET}
        for slug in ("dev", "staging", "prod"):
            self.configure(slug)
        self._cookies = {"Cookie": "; ".join(f"{name}={it}" for name, it in self.client.cookies.items())}

    def configure(self, slug: str, **other_vars: str) -> None:
        settings = {f"vars.{name}": value for name, value in (self.vars | other_vars).items()}
        self.client.configure(slug, settings | {f"secrets.{name}": value for name, value in self.secrets.items()})

    def cpu_seconds(self) -> float:
        """User and system time of all the server's processes, with that of their children that have ended."""
        pid, ticks = self.site.process.pid, 0
        for it in (pid, *descendants(pid)):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                ticks += sum(map(int, Path(f"/proc/{it}/stat").read_text().rpartition(")")[2].split()[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def state(self) -> dict[str, Any]:
        return dict(httpx.get(f"{self.target_url}/state", trust_env=False, verify=False).json())  # loads no CAs

    async def direct(self, prompt: str) -> Reading:
        body = json.dumps({"conversationId": str(uuid.uuid4()), "message": prompt})
        return await read(int(self.target_url.rpartition(":")[2]), _request("POST /api/chat", {}, body))

    async def probe(self, prompt: str, slug: str = "dev", stop_after: int = 0) -> Reading:
        headers = self._cookies | {"Accept": "text/event-stream", "Content-Type": "application/x-www-form-urlencoded"}
        request = _request(
            f"POST /environments/{slug}/probe/", headers, urlencode(self.client.form({"prompt": prompt}))
        )
        return await read(self.client.base_url.port, request, stop_after=stop_after)

    async def page(self, path: str) -> float:
        reading = await read(self.client.base_url.port, _request(f"GET {path}", self._cookies))
        assert reading.status == 200, path
        return reading.ended - reading.sent


@contextlib.contextmanager
def started(postgres: str = "") -> Iterator[Rig]:
    command = [sys.executable, "-m", "benchmarks.target"]
    with (
        tempfile.TemporaryDirectory(dir=Path.home()) as folder,  # /tmp can be in memory, where a commit costs nothing
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as target,
        contextlib.closing(Site(Path(folder), postgres, shortcuts=False)) as site,
    ):
        yield Rig(site, target.stdout.readline().strip())


def kilobytes(pid: int, file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(found[1]) if found else 0

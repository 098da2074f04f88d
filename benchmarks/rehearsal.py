"""The default rehearsal against a hidden limit of 240 a minute, over real sockets. It takes about four minutes."""

import contextlib
import json
import math
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.rig import Row
from clippyops.demo.faults import FAULTS
from clippyops.demo.http import Request, Response
from tests.support.limiters import FixedWindow, SlidingWindow, TokenBucket
from tests.support.site import Site
from tests.support.target import CHAT, Target, reply

LIMIT = 240


class Case(NamedTuple):
    name: str
    limiter: Any
    refusal: str  # a status, or "frame"
    retry_after: bool
    reply_seconds: float = 0.2


CASES = (
    Case("fixed window, 429", FixedWindow(LIMIT), "429", retry_after=False),
    Case("sliding window, error frame", SlidingWindow(LIMIT), "frame", retry_after=False),
    Case("bucket with a burst of 240, 429 with Retry-After", TokenBucket(LIMIT, LIMIT), "429", retry_after=True),
    Case("4 a second, 503", FixedWindow(4, seconds=1), "503", retry_after=False),
    Case("8 at once for 2 s each, 429 with Retry-After", SlidingWindow(8, 2), "429", retry_after=True, reply_seconds=2),
)


def run() -> Iterator[Row]:
    with ThreadPoolExecutor(len(CASES)) as threads:
        yield from threads.map(_rehearse, CASES)


def _rehearse(case: Case) -> Row:
    lock, refusals = threading.Lock(), []

    def limited(request: Request) -> Response:
        with lock:
            wait = case.limiter.wait(time.monotonic())
        if not wait:
            time.sleep(case.reply_seconds)
            return reply("OK") if len(request.json["message"]) <= 12_345 else Response(413, "Payload Too Large")
        refusals.append(wait)
        if case.refusal == "frame":
            return FAULTS["model-429"]()
        return Response(int(case.refusal), "Not now", {"Retry-After": str(math.ceil(wait))} if case.retry_after else {})

    with (
        tempfile.TemporaryDirectory() as folder,
        Target() as target,
        contextlib.closing(Site(Path(folder), shortcuts=False)) as site,
    ):
        target.on(CHAT, limited)
        site.serve().admin().configure("dev", target.settings)
        site.stop()
        began = time.monotonic()
        site.start("rehearse", "--env", "dev", "--json")
        site.process.wait(timeout=600)
        report = json.loads(site.log.read_text().splitlines()[-1])
        seconds, received = time.monotonic() - began, len(target.sent_to(CHAT))
    rate, longest = report["safe_rate_per_minute"] or 0, report["longest_prompt"] or 0
    return Row(
        f"Rehearsal: {case.name}",
        f"{rate} a minute in {seconds:.0f} s; {len(refusals)} of {received} requests refused; {longest:,} characters",
        f"{LIMIT} a minute; 12,345 characters",
        "144 to 240, in 300 s, under 40 refusals; the length within 10%",
        0.6 * LIMIT <= rate <= LIMIT
        and seconds < 300
        and len(refusals) < 40
        and 0.9 * 12_345 <= longest <= 12_345
        and received == report["sent"],
    )

"""Many probes at once."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Iterator

from benchmarks.rig import Reading, Rig, Row, kilobytes, ms, started
from probes.core.config import limits
from tests.support.site import descendants

_PAGES = ("/", "/history/", "/troubleshooting/", "/environments/dev/")


async def _staggered(send: Callable[[str], Awaitable[Reading]], prompt: str, count: int, gap: float) -> list[Reading]:
    async def later(index: int) -> Reading:
        await asyncio.sleep(index * gap)
        return await send(prompt)

    return await asyncio.gather(*map(later, range(count)))


def _relay(readings: list[Reading]) -> list[float]:
    """Each token's delay, while all the streams are live."""
    begin, end = max(it.tokens[0][2] for it in readings), min(it.tokens[-1][2] for it in readings)
    return [received - sent for it in readings for _, sent, received in it.tokens if begin < sent < end]


def _memory(rig: Rig) -> int:
    pid = rig.site.process.pid
    return sum(kilobytes(it, "smaps_rollup", "Pss") for it in (pid, *descendants(pid)))


async def _browse(rig: Rig, seconds: float) -> list[float]:
    times, until = [], time.monotonic() + seconds
    for path in itertools.cycle(_PAGES):
        if time.monotonic() > until:
            break
        times.append(await rig.page(path))
        await asyncio.sleep(0.05)
    return times


async def _crowd(rig: Rig) -> list[Row]:
    await asyncio.sleep(limits.IDLE_SECONDS)  # so that the idle server has no kept worker
    idle_pages, idle_memory = await _browse(rig, 4), _memory(rig)
    streams = asyncio.create_task(_staggered(rig.probe, "160 0.25", 200, 0.0413))
    while (await asyncio.to_thread(rig.state))["streaming"] < 200 and not streams.done():
        await asyncio.sleep(0.2)
    await asyncio.sleep(1)
    busy, pages = await rig.probe("1 0"), await _browse(rig, 20)
    each = (await asyncio.to_thread(_memory, rig) - idle_memory) / 200 / 1024
    whole = sum([number for number, _, _ in it.tokens] == list(range(160)) for it in await streams)
    refusal = f"{busy.status} in {1000 * (busy.ended - busy.sent):.0f} ms"
    return [
        Row("200 streams at 4 tokens/s: whole and in order", f"{whole} of 200", "", "all", whole == 200),
        Row(
            "… pages meanwhile, p95",
            f"{ms(pages, 95):.0f} ms",
            f"idle: {ms(idle_pages, 95):.0f} ms",
            "100 ms",
            ms(pages, 95) < 100,
        ),
        Row("… memory for each", f"{each:.2f} MB", f"idle server: {idle_memory / 1024:.0f} MB", "6 MB", each <= 6),
        Row("… one probe more", refusal, "", "a quick “busy”", busy.status == 503),
    ]


def run() -> Iterator[Row]:
    with started() as rig:
        cold = asyncio.run(_staggered(rig.probe, "1 0", 50, 0))
        asked, replies = rig.state()["tokens"], sum(bool(it.tokens) for it in cold)
        yield Row(
            "50 probes at once on a cold auth cache",
            f"{asked} token request, {replies} replies",
            "",
            "1",
            (asked, replies) == (1, 50),
        )

        direct, through = (
            _relay(asyncio.run(_staggered(send, "200 0.05", 50, 0.051))) for send in (rig.direct, rig.probe)
        )
        for percentile, most in ((50, 2), (95, 5)):
            ours, theirs = ms(through, percentile), ms(direct, percentile)
            work = f"Relay of a token, 50 streams at 20 tokens/s, p{percentile}"
            yield Row(work, f"{ours:.2f} ms", f"direct: {theirs:.2f} ms", f"{most} ms", ours <= most)
        yield from asyncio.run(_crowd(rig))
